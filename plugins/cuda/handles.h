// The owners of streams and events. The context must be current when they are created.
#pragma once

#include <memory>

#include "plugins/cuda/context.h"

namespace baton::cuda {

struct DestroyHandle {
  Context* context = nullptr;

  void operator()(StreamHandle stream) const {
    context->release(context->driver().destroy_stream, stream);
  }
  void operator()(EventHandle event) const {
    context->release(context->driver().destroy_event, event);
  }
};

using Stream = std::unique_ptr<CUstream_st, DestroyHandle>;
using Event = std::unique_ptr<CUevent_st, DestroyHandle>;

inline Result<Stream> create_stream(Context& context) {
  StreamHandle stream = nullptr;
  BATON_TRY(context.call(context.driver().create_stream, &stream, api::stream_non_blocking));
  return Stream(stream, {&context});
}

// An event with a time costs about ten times as much to record.
enum class EventUse : std::uint8_t { waiting, timing };

// Leaves an event that exists as it is.
inline Result<> create_if_absent(Context& context, Event& event, EventUse use) {
  if (event) return {};
  const int waiting_flags =
      api::event_untimed | (context.policy().waits_sleep ? api::event_sleeps : 0);
  EventHandle handle = nullptr;
  BATON_TRY(context.call(context.driver().create_event, &handle,
                         use == EventUse::waiting ? waiting_flags : 0));
  event = Event(handle, {&context});
  return {};
}

}  // namespace baton::cuda
