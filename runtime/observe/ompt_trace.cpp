#include "runtime/observe/ompt_trace.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstring>
#include <mutex>

#include "common/base/no_cancellation.h"
#include "common/base/once.h"

namespace baton::observe::ompt {
namespace {

// ompt_buffer_cursor_t. Ours is a record's address.
using BufferCursor = std::uint64_t;
using RequestBuffer = void (*)(int device, void** buffer, std::size_t* size);
using CompleteBuffer = void (*)(int device, void* buffer, std::size_t size, BufferCursor first,
                                int is_owned);

// Of ompt_set_result_t and ompt_record_t.
constexpr int set_error = 0, set_never = 1, set_always = 5;
constexpr int record_ompt = 1, record_invalid = 3;

constexpr std::uint64_t bit_of(RecordType type) {
  return std::uint64_t{1} << static_cast<int>(type);
}

constexpr std::uint64_t all_types = bit_of(RecordType::target) | bit_of(RecordType::target_emi) |
                                    bit_of(RecordType::data_op) | bit_of(RecordType::data_op_emi) |
                                    bit_of(RecordType::submit) | bit_of(RecordType::submit_emi);

struct LentBuffer {
  std::byte* start = nullptr;
  std::byte* first = nullptr;  // The first record's place, which is aligned.
  std::byte* next = nullptr;
  std::byte* end = nullptr;
  CompleteBuffer complete = nullptr;

  bool has_room() const { return end - next >= static_cast<std::ptrdiff_t>(sizeof(Record)); }
};

// The atomic members may be read without the lock.
struct DeviceTrace {
  enum class State : std::uint8_t { stopped, running, paused };

  std::atomic<State> state = State::stopped;
  std::atomic<std::uint64_t> types = 0;
  std::atomic<int> processors = 0;
  RequestBuffer request = nullptr;
  CompleteBuffer complete = nullptr;
  LentBuffer buffer;
};

using State = DeviceTrace::State;

constinit std::array<DeviceTrace, max_devices> traces = {};
constinit std::recursive_mutex traces_mutex;

class TracesLock {
  const NoCancellation no_cancellation_;
  const std::lock_guard<std::recursive_mutex> lock_{traces_mutex};
};

int number_of(const DeviceTrace& trace) { return static_cast<int>(&trace - traces.data()); }

void return_buffer(DeviceTrace& trace) {
  const LentBuffer buffer = std::exchange(trace.buffer, {});
  if (!buffer.start) return;
  buffer.complete(number_of(trace), buffer.start,
                  buffer.next == buffer.first ? 0 : buffer.next - buffer.start,
                  reinterpret_cast<std::uintptr_t>(buffer.first), /*is_owned=*/1);
}

void stop(DeviceTrace& trace) {
  trace.state = State::stopped;
  return_buffer(trace);
}

// A tool that has no buffer to give, or one too small for a record, thereby ends the trace.
void borrow_buffer(DeviceTrace& trace) {
  void* memory = nullptr;
  std::size_t size = 0;
  trace.request(number_of(trace), &memory, &size);
  // The callback may have offloaded, and so have borrowed another.
  while (trace.buffer.start) return_buffer(trace);
  if (memory && size > 0) {
    auto* const start = static_cast<std::byte*>(memory);
    std::byte* const end = start + size;
    std::align(alignof(Record), sizeof(Record), memory, size);
    auto* const first = static_cast<std::byte*>(memory);
    trace.buffer = {start, first, first, end, trace.complete};
    if (reinterpret_cast<std::uintptr_t>(first) % alignof(Record) != 0) trace.buffer.end = first;
  }
  if (!trace.buffer.has_room() || trace.state == State::stopped) stop(trace);
}

// The parent hands over what was recorded so far, and the lock's holder may be gone.
void forget_parents_records() {
  std::construct_at(&traces_mutex);
  for (DeviceTrace& trace : traces) trace.buffer.next = trace.buffer.first;
}

// Those that a handle stands for: none if it is not ours. TAU passes null, and means them all.
std::span<DeviceTrace> traces_of(void* handle) {
  if (!handle) return traces;
  const auto offset =
      reinterpret_cast<std::uintptr_t>(handle) - reinterpret_cast<std::uintptr_t>(traces.data());
  if (offset >= sizeof traces || offset % sizeof(DeviceTrace) != 0) return {};
  return {static_cast<DeviceTrace*>(handle), 1};
}

// Gives 1 for success, as most of the entry points do.
template <class Action>
int with_traces(void* handle, Action act) {
  const TracesLock lock;
  const std::span chosen = traces_of(handle);
  for (DeviceTrace& trace : chosen) act(trace);
  return chosen.empty() ? 0 : 1;
}

// The tool's entry points follow.

int get_device_num_procs(void* device) {
  const std::span chosen = traces_of(device);
  return chosen.empty() ? 0 : chosen.front().processors.load();
}

DeviceTime get_device_time(void* /*device*/) { return device_time(now()); }

// Which clock omp_get_wtime reads depends on the version of libomp. One reading of both serves for
// ever, so that times keep their order.
double translate_time(void* /*device*/, DeviceTime time) {
  struct Reading {
    DeviceTime ours = 0;
    double wtime = 0;
  };
  const Reading& reading = made_once([] {
    auto* best = new Reading;
    auto* const wtime = reinterpret_cast<double (*)()>(dlsym(RTLD_DEFAULT, "omp_get_wtime"));
    DeviceTime shortest = UINT64_MAX;
    for (int attempt = 0; wtime && attempt < 5; ++attempt) {
      const DeviceTime before = device_time(now());
      const double seconds = wtime();
      const DeviceTime taken = device_time(now()) - before;
      if (taken < shortest) *best = {before + taken / 2, seconds};
      shortest = std::min(shortest, taken);
    }
    return best;
  });
  return reading.wtime + 1e-9 * static_cast<double>(static_cast<std::int64_t>(time - reading.ours));
}

int set_trace_ompt(void* device, unsigned enable, unsigned type) {
  const std::uint64_t bits = type == 0 ? all_types : type < 64 ? all_types & 1ULL << type : 0;
  const bool is_known = with_traces(device, [&](DeviceTrace& trace) {
    trace.types = enable ? trace.types | bits : trace.types & ~bits;
  });
  return !is_known ? set_error : bits != 0 ? set_always : set_never;
}

int start_trace(void* device, RequestBuffer request, CompleteBuffer complete) {
  if (!request || !complete) return 0;
  return with_traces(device, [&](DeviceTrace& trace) {
    trace.request = request;
    trace.complete = complete;
    trace.state = State::running;
  });
}

int pause_trace(void* device, int begins_pause) {
  bool has_started = false;
  with_traces(device, [&](DeviceTrace& trace) {
    if (trace.state == State::stopped) return;
    trace.state = begins_pause ? State::paused : State::running;
    has_started = true;
  });
  return has_started ? 1 : 0;
}

int flush_trace(void* device) { return with_traces(device, return_buffer); }

int stop_trace(void* device) { return with_traces(device, stop); }

int advance_buffer_cursor(void* /*device*/, void* buffer, std::size_t size, BufferCursor current,
                          BufferCursor* next) {
  const BufferCursor offset = current - reinterpret_cast<std::uintptr_t>(buffer);
  if (!next || offset > size || size - offset < 2 * sizeof(Record)) return 0;
  *next = current + sizeof(Record);
  return 1;
}

Record* get_record_ompt(void* buffer, BufferCursor current) {
  return buffer ? reinterpret_cast<Record*>(current) : nullptr;
}

int get_record_type(void* buffer, BufferCursor current) {
  return get_record_ompt(buffer, current) ? record_ompt : record_invalid;
}

// There are no native records.
int set_trace_native(void* /*device*/, int /*enable*/, int /*flags*/) { return set_never; }
void* get_record_native(void* /*buffer*/, BufferCursor /*current*/, Id* /*id*/) { return nullptr; }
void* get_record_abstract(void* /*native_record*/) { return nullptr; }

}  // namespace

void* open_trace(const ObservedDevice& device) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, forget_parents_records); });
  traces[device.number].processors = static_cast<int>(device.context.info().compute_units);
  return &traces[device.number];
}

void* look_up_tracing(const char* name) {
  const auto entry = [](std::string_view known, auto* function) {
    return std::pair(known, reinterpret_cast<void*>(function));
  };
  for (const auto& [known, function] : {
           entry("ompt_get_device_num_procs", get_device_num_procs),
           entry("ompt_get_device_time", get_device_time),
           entry("ompt_translate_time", translate_time),
           entry("ompt_set_trace_ompt", set_trace_ompt),
           entry("ompt_set_trace_native", set_trace_native),
           entry("ompt_start_trace", start_trace),
           entry("ompt_pause_trace", pause_trace),
           entry("ompt_flush_trace", flush_trace),
           entry("ompt_stop_trace", stop_trace),
           entry("ompt_advance_buffer_cursor", advance_buffer_cursor),
           entry("ompt_get_record_type", get_record_type),
           entry("ompt_get_record_ompt", get_record_ompt),
           entry("ompt_get_record_native", get_record_native),
           entry("ompt_get_record_abstract", get_record_abstract),
       })
    if (name && name == known) return function;
  return nullptr;
}

bool is_tracing(std::uint32_t device) {
  return traces[device].state == State::running && traces[device].types != 0;
}

std::optional<RecordType> enabled_type(std::uint32_t device, RecordType preferred,
                                       RecordType other) {
  for (const RecordType type : {preferred, other})
    if (traces[device].types & bit_of(type)) return type;
  return std::nullopt;
}

void add_records(std::uint32_t device, std::span<const Record> records) {
  const TracesLock lock;
  DeviceTrace& trace = traces[device];
  for (const Record& record : records) {
    if (trace.state != State::stopped && !trace.buffer.start) borrow_buffer(trace);
    if (trace.state == State::stopped) return;
    std::memcpy(trace.buffer.next, &record, sizeof record);
    trace.buffer.next += sizeof record;
    if (!trace.buffer.has_room()) return_buffer(trace);
  }
}

void stop_traces() { stop_trace(nullptr); }

void abandon_traces() {
  with_traces(nullptr, [](DeviceTrace& trace) {
    trace.state = State::stopped;
    trace.buffer = {};
  });
}

}  // namespace baton::observe::ompt
