#include "sim/cuda/stream.h"

#include <algorithm>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/cuda/runner.h"

namespace baton::sim::cuda {

using Clock = std::chrono::steady_clock;

using Graph = std::vector<Operation>;

struct Stream {
  struct Entry {
    Operation operation;
    uint64_t number;
    Clock::time_point enqueued;
  };

  Context* context;
  std::deque<Entry> entries;
  uint64_t last_number = 0;
  std::shared_ptr<Graph> capture;  // Takes the operations in place of `entries`.
};

namespace {

constexpr auto kLongestLaziness = std::chrono::milliseconds(50);
constexpr unsigned kNonBlocking = 1;
constexpr unsigned kEventSleeps = 1;
constexpr unsigned kEventUntimed = 2;
constexpr unsigned kContextSleeps = 4;

struct Event {
  Mark mark;
  bool sleeps;
  bool is_timed;
  std::shared_ptr<Clock::time_point> time;  // Null unless it is timed and has been recorded.
};

// Carries out every stream's work. A stream that is destroyed stays here until it has drained.
class Engine final : public Actor {
 public:
  Engine() { scheduler().add(*this); }

  Mark enqueue(const std::shared_ptr<Stream>& stream, Operation operation) {
    if (stream->entries.empty()) busy_.push_back(stream);
    stream->last_number = ++last_number_;
    stream->entries.push_back({std::move(operation), last_number_, Clock::now()});
    stream->context->unfinished.insert(last_number_);
    note_device_used(stream->context->device);
    scheduler().notify();
    return end_of(*stream);
  }

  // The host is looking for all that it has enqueued so far. Returns the last number of that.
  uint64_t demand() {
    if (std::exchange(last_demanded_, last_number_) != last_number_) scheduler().notify();
    scheduler().hurry();
    return last_number_;
  }

  Step step() override {
    Step activity = Step::Idle;
    const size_t first = pick(busy_.size());
    for (size_t turn = 0; turn < busy_.size() && activity != Step::Advanced; ++turn)
      activity = std::max(activity, step_stream(*busy_[(first + turn) % busy_.size()]));
    std::erase_if(busy_, [](const auto& stream) { return stream->entries.empty(); });
    return activity;
  }

 private:
  Step step_stream(Stream& stream) const {
    const Stream::Entry& entry = stream.entries.front();
    if (stream.context->sticky_error == Success) {
      if (entry.operation.is_lazy && !is_eager_ && entry.number > last_demanded_ &&
          Clock::now() - entry.enqueued < kLongestLaziness)
        return Step::Polling;
      if (const Step step = entry.operation.attempt(); step != Step::Advanced) return step;
    }
    stream.context->unfinished.erase(entry.number);
    stream.entries.pop_front();
    return Step::Advanced;
  }

  const bool is_eager_ = seed_has("copies start at once", 3);
  std::vector<std::shared_ptr<Stream>> busy_;
  uint64_t last_number_ = 0;
  uint64_t last_demanded_ = 0;
};

struct State {
  Engine engine;
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"};
  Handles<Graph> executable_graphs{"executable graph"};
  std::shared_ptr<Stream> default_streams[kMaxDevices];
};

State& state() {
  static State& instance = *new State;
  return instance;
}

Status wait_until(const Context& context, std::function<bool()> is_over, Visibility visibility) {
  state().engine.demand();
  scheduler().wait({.is_over = std::move(is_over),
                    .describe = [&] { return fmt::format("work on device {}", context.device); },
                    .hidden = visibility == Visibility::Hidden});
  if (visibility == Visibility::Plain) flush_device_output();
  return context.sticky_error;
}

Status wait_for_context(Context& context, Visibility visibility) {
  const uint64_t last = state().engine.demand();
  const auto is_over = [&] {
    return context.sticky_error != Success ||
           context.unfinished.upper_bound(last) == context.unfinished.begin();
  };
  return wait_until(context, is_over, visibility);
}

Status query(Mark mark) {
  count(Counter::polls);
  state().engine.demand();
  return mark.is_reached() ? mark.context->sticky_error : NotReady;
}

}  // namespace

bool Mark::is_reached() const {
  return context->sticky_error != Success || !context->unfinished.contains(number);
}

std::shared_ptr<Stream> find_stream(const void* handle) { return state().streams.at(handle); }

std::shared_ptr<Stream> stream_for(const Call& call, const void* handle) {
  Context& context = call.context();
  if (handle == nullptr) {
    auto& stream = state().default_streams[context.device];
    if (!stream) stream = std::make_shared<Stream>(&context);
    return stream;
  }
  auto stream = find_stream(handle);
  if (stream->context != &context)
    violation("wrong-context", "{} got a stream of device {} while device {} is current",
              call.function(), stream->context->device, context.device);
  return stream;
}

Mark enqueue(const std::shared_ptr<Stream>& stream, Operation operation) {
  if (!stream->capture) return state().engine.enqueue(stream, std::move(operation));
  stream->capture->push_back(std::move(operation));
  return end_of(*stream);
}

Mark end_of(const Stream& stream) { return {stream.context, stream.last_number}; }

Status wait_for(Mark mark, Visibility visibility) {
  return wait_until(*mark.context, [mark] { return mark.is_reached(); }, visibility);
}

Status wait_if_busy(Context& context) {
  if (context.unfinished.empty()) return context.sticky_error;
  return wait_for_context(context, Visibility::Hidden);
}

BATON_SIM_EXPORT cuCtxSynchronize() {
  const Call call(__func__, Needs::Context);
  if (call.refusal() != Success && !call.context_has_failed()) return call.refusal();
  return wait_for_context(call.context(), Visibility::Plain);
}

BATON_SIM_EXPORT cuStreamCreate(void** handle, unsigned flags) {
  BATON_SIM_ENTER(Context);
  if (flags != kNonBlocking) stop("only streams with CU_STREAM_NON_BLOCKING are simulated");
  if (is_exhausted(Failure::Queues)) return OutOfMemory;
  count(Counter::queues_created);
  *handle = state().streams.add(std::make_shared<Stream>(&call.context()));
  return Success;
}

BATON_SIM_EXPORT cuStreamDestroy_v2(const void* handle) {
  BATON_SIM_ENTER(Driver);
  const Status status = find_stream(handle)->context->sticky_error;
  state().streams.erase(handle);
  count(Counter::queues_destroyed);
  return status;
}

BATON_SIM_EXPORT cuStreamQuery(const void* handle) {
  BATON_SIM_ENTER(Driver);
  return query(end_of(*find_stream(handle)));
}

BATON_SIM_EXPORT cuStreamSynchronize(const void* handle) {
  BATON_SIM_ENTER(Driver);
  if (find_stream(handle)->capture)
    violation("wait-in-capture", "cuStreamSynchronize got a stream that is being captured");
  const Mark end = end_of(*find_stream(handle));
  if ((end.context->flags & kContextSleeps) != 0) count(Counter::sleeping_waits);
  return wait_for(end, Visibility::Plain);
}

BATON_SIM_EXPORT cuStreamWaitEvent(const void* handle, const void* event, unsigned flags) {
  BATON_SIM_ENTER(Driver);
  if (flags != 0) return InvalidValue;
  const Mark mark = state().events.at(event)->mark;
  const auto attempt = [mark] { return mark.is_reached() ? Step::Advanced : Step::Idle; };
  return enqueue(find_stream(handle), {attempt}).context->sticky_error;
}

BATON_SIM_EXPORT cuEventCreate(void** handle, unsigned flags) {
  BATON_SIM_ENTER(Context);
  if (is_exhausted(Failure::Signals)) return OutOfMemory;
  count(Counter::signals_created);
  *handle = state().events.add(std::make_shared<Event>(
      Mark{&call.context()}, (flags & kEventSleeps) != 0, (flags & kEventUntimed) == 0));
  return Success;
}

BATON_SIM_EXPORT cuEventRecord(const void* handle, const void* stream) {
  BATON_SIM_ENTER(Driver);
  const auto event = state().events.at(handle);
  const Mark end = end_of(*find_stream(stream));
  if (end.context != event->mark.context) return InvalidHandle;
  event->mark = end;
  if (event->is_timed) event->time = std::make_shared<Clock::time_point>(Clock::now());
  if (event->is_timed && !end.is_reached()) {
    const auto stamp = [time = event->time] {
      *time = Clock::now();
      return Step::Advanced;
    };
    event->mark = enqueue(find_stream(stream), {stamp});
  }
  return end.context->sticky_error;
}

// The time is what the simulation took on the host, not a model of a GPU's.
BATON_SIM_EXPORT cuEventElapsedTime_v2(float* milliseconds, const void* start, const void* end) {
  BATON_SIM_ENTER(Driver);
  const auto first = state().events.at(start);
  const auto last = state().events.at(end);
  if (!first->time || !last->time || first->mark.context != last->mark.context)
    return InvalidHandle;
  if (!first->mark.is_reached() || !last->mark.is_reached()) return NotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(*last->time - *first->time).count();
  return first->mark.context->sticky_error;
}

BATON_SIM_EXPORT cuEventQuery(const void* handle) {
  BATON_SIM_ENTER(Driver);
  return query(state().events.at(handle)->mark);
}

BATON_SIM_EXPORT cuEventSynchronize(const void* handle) {
  BATON_SIM_ENTER(Driver);
  const auto event = state().events.at(handle);
  if (event->sleeps) count(Counter::sleeping_waits);
  return wait_for(event->mark, Visibility::Plain);
}

BATON_SIM_EXPORT cuEventDestroy_v2(const void* handle) {
  BATON_SIM_ENTER(Driver);
  const Status status = state().events.at(handle)->mark.context->sticky_error;
  state().events.erase(handle);
  count(Counter::signals_destroyed);
  return status;
}

BATON_SIM_EXPORT cuStreamBeginCapture_v2(const void* handle, int /*mode*/) {
  BATON_SIM_ENTER(Context);
  const auto stream = find_stream(handle);
  if (stream->capture) return InvalidValue;
  stream->capture = std::make_shared<Graph>();
  return Success;
}

BATON_SIM_EXPORT cuStreamEndCapture(const void* handle, void** graph) {
  BATON_SIM_ENTER(Context);
  const auto stream = find_stream(handle);
  if (!stream->capture) return InvalidValue;
  *graph = state().graphs.add(std::move(stream->capture));
  return Success;
}

BATON_SIM_EXPORT cuGraphInstantiateWithFlags(void** executable, const void* graph, uint64_t flags) {
  BATON_SIM_ENTER(Context);
  if (flags != 0) stop("graphs with flags are not simulated");
  *executable = state().executable_graphs.add(state().graphs.at(graph));
  return Success;
}

BATON_SIM_EXPORT cuGraphLaunch(const void* executable, const void* handle) {
  BATON_SIM_ENTER(Context);
  for (const Operation& operation : *state().executable_graphs.at(executable))
    enqueue(stream_for(call, handle), {.attempt = operation.attempt, .is_lazy = operation.is_lazy});
  return Success;
}

// These older names take the same parameters.
BATON_SIM_EXPORT cuStreamDestroy(const void* handle) { return cuStreamDestroy_v2(handle); }
BATON_SIM_EXPORT cuEventDestroy(const void* handle) { return cuEventDestroy_v2(handle); }

}  // namespace baton::sim::cuda
