// Counts what no kernel driver sees. A wait that spins makes no system call, and a doorbell is a
// store to memory. So this library is also a "tool": ROCr loads those named in HSA_TOOLS_LIB, and
// lets them wrap the functions that the program calls. Without that, programs run all the same,
// but no wait is counted and some doorbells are missed.
#include <dlfcn.h>

#define AMD_INTERNAL_BUILD  // Makes the header look for its neighbours beside itself.
#include <hsa/hsa_api_trace.h>

#include <hsa/amd_hsa_signal.h>

#include <algorithm>
#include <utility>

#include "sim/core/counters.h"
#include "sim/core/process.h"
#include "sim/hsa/signal_condition.h"
#include "sim/kfd/machine.h"
#include "sim/kfd/ring.h"

namespace baton::sim::kfd {
namespace {

// Replaces an entry of ROCr's tables with `wrapper`, which gets ROCr's function before the
// arguments. The entry's name keeps two entries of one type apart.
template <auto entry_name, auto wrapper, typename Result, typename... Arguments>
void wrap(Result (*&entry)(Arguments...)) {
  static Result (*original)(Arguments...);
  Result (*const replacement)(Arguments...) = [](Arguments... arguments) {
    return in_forked_child() ? original(arguments...) : wrapper(original, arguments...);
  };
  if (entry != replacement) original = std::exchange(entry, replacement);
}

// Call after whatever may have rung a doorbell, or changed a signal that a ring or thread awaits.
void wake_gpus() {
  const Scheduler::Lock lock = scheduler().lock();
  notice_doorbells();
  scheduler().notify();
  scheduler().hurry();
}

void change_signal(decltype(&hsa_signal_store_relaxed) original, hsa_signal_t signal,
                   hsa_signal_value_t value) {
  original(signal, value);
  wake_gpus();
}

constexpr auto submit_copy = [](auto original, auto... arguments) {
  const hsa_status_t status = original(arguments...);
  wake_gpus();
  return status;
};

constexpr auto add_handler = [](auto original, auto... arguments) {
  count(Counter::handler_hops);
  return original(arguments...);
};

void count_hidden_wait_on(std::initializer_list<const void*> pointers) {
  const auto is_on_device = [](const void* pointer) {
    return buffers().owner_of(reinterpret_cast<uint64_t>(pointer)) != kHost;
  };
  if (std::ranges::none_of(pointers, is_on_device)) return;
  count(Counter::waits);
  count(Counter::hidden_waits);
}

hsa_status_t copy_and_wait(decltype(&hsa_memory_copy) original, void* destination,
                           const void* source, size_t size) {
  count_hidden_wait_on({destination, source});
  return original(destination, source, size);
}

hsa_status_t fill_and_wait(decltype(&hsa_amd_memory_fill) original, void* destination,
                           uint32_t value, size_t words) {
  count_hidden_wait_on({destination});
  return original(destination, value, words);
}

// A thread that spins would take a core from the thread that plays the GPUs, so it rests here
// instead. Returns what is left of the timeout, whose ticks are nanoseconds.
uint64_t rest_until(const std::function<bool()>& is_over, uint64_t timeout) {
  constexpr uint64_t kBetweenLooks = 2'000'000;  // Not every change of a signal wakes us.
  const uint64_t start = host_nanoseconds();
  const Scheduler::Lock lock = scheduler().lock();
  for (uint64_t spent = 0; spent < timeout; spent = host_nanoseconds() - start) {
    if (is_over()) return timeout - spent;
    scheduler().park(is_over, std::chrono::nanoseconds(std::min(timeout - spent, kBetweenLooks)));
  }
  return 0;
}

hsa_signal_value_t wait_for_signal(decltype(&hsa_signal_wait_relaxed) original, hsa_signal_t signal,
                                   hsa_signal_condition_t condition, hsa_signal_value_t other,
                                   uint64_t timeout, hsa_wait_state_t state) {
  // A wait that is resumed after a timeout counts once.
  thread_local uint64_t unfinished = 0;
  if (timeout == 0) {
    count(Counter::polls);
    return original(signal, condition, other, timeout, state);
  }
  if (unfinished != signal.handle) count(Counter::waits);
  if (state == HSA_WAIT_STATE_BLOCKED) {
    count(Counter::sleeping_waits);
  } else if (const auto* shared = reinterpret_cast<const amd_signal_t*>(signal.handle)) {
    timeout = rest_until([&] { return hsa::meets(shared->value, condition, other); }, timeout);
  }
  const hsa_signal_value_t value = original(signal, condition, other, timeout, state);
  unfinished = hsa::meets(value, condition, other) ? 0 : signal.handle;
  return value;
}

// The releases that can copy on a chosen engine have two more entries in the middle of the table.
auto& entry_for_fill(AmdExtTable& table) {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(table.hsa_amd_memory_pool_free_fn), &place);
  void* rocr = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  const bool is_longer = dlsym(rocr, "hsa_amd_memory_async_copy_on_engine") != nullptr;
  dlclose(rocr);
  dlerror();
  auto* entries = reinterpret_cast<decltype(&hsa_amd_memory_fill)*>(&table);
  return entries[offsetof(AmdExtTable, hsa_amd_memory_async_copy_fn) / sizeof(void*) +
                 (is_longer ? 9 : 7)];
}

void watch_api(CoreApiTable& core, AmdExtTable& extensions) {
#define BATON_WRAP(table, name, wrapper) \
  wrap<&std::remove_reference_t<decltype(table)>::name##_fn, wrapper>((table).name##_fn)
  BATON_WRAP(core, hsa_signal_store_relaxed, change_signal);
  BATON_WRAP(core, hsa_signal_store_screlease, change_signal);
  BATON_WRAP(core, hsa_signal_subtract_screlease, change_signal);
  BATON_WRAP(core, hsa_signal_wait_relaxed, wait_for_signal);
  BATON_WRAP(core, hsa_signal_wait_scacquire, wait_for_signal);
  BATON_WRAP(core, hsa_memory_copy, copy_and_wait);
  BATON_WRAP(extensions, hsa_amd_signal_async_handler, add_handler);
  BATON_WRAP(extensions, hsa_amd_memory_async_copy, submit_copy);
#undef BATON_WRAP
  wrap<&AmdExtTable::hsa_amd_memory_fill_fn, fill_and_wait>(entry_for_fill(extensions));
}

}  // namespace
}  // namespace baton::sim::kfd

extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* tables, uint64_t, uint64_t,
                                                      const char* const*) {
  baton::sim::kfd::watch_api(*tables->core_, *tables->amd_ext_);
  return true;
}
