#include "runtime/program/libomp.h"

#include <dlfcn.h>

#include <atomic>
#include <memory>
#include <vector>

#include "common/base/settings.h"

namespace baton::libomp {
namespace {

struct Task {
  void* shared;
  int (*routine)(int thread, Task*);
  std::int32_t part;
  void* destructors;
  void* priority;
};

using Work = std::function<void()>;

// libomp orders the hand-over of a task as well, but ThreadSanitizer cannot see that.
std::atomic_ref<Work*> work_of(Task& task) {
  return std::atomic_ref(*static_cast<Work**>(task.shared));
}

// Looked up on first use, without a lock that a constructor inside dlopen could wait on.
template <class Signature>
class Import {
 public:
  constexpr explicit Import(const char* name) : name_(name) {}

  Signature* get() {
    Signature* function = function_.load(std::memory_order_relaxed);
    if (!function) [[unlikely]] {
      function = reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

 private:
  const char* name_;
  std::atomic<Signature*> function_ = nullptr;
};

using Location = const abi::SourceLocation*;
constinit Import<int()> get_default_device("omp_get_default_device");
constinit Import<int(Location)> thread_number("__kmpc_global_thread_num");
constinit Import<bool(int)> has_task_team("__kmpc_omp_has_task_team");
constinit Import<void**(int)> get_async_handle("__kmpc_omp_get_target_async_handle_ptr");
constinit Import<void(Location, int, int, Dependence*, int, Dependence*)> wait_deps(
    "__kmpc_omp_wait_deps");
constinit Import<Task*(Location, int, std::int32_t, std::size_t, std::size_t, int (*)(int, Task*),
                       std::int64_t)>
    allocate_target_task("__kmpc_omp_target_task_alloc");
constinit Import<int(Location, int, Task*, int, Dependence*, int, Dependence*)> start_task(
    "__kmpc_omp_task_with_deps");

constinit Import<int(Location)> known_threads("__kmpc_global_num_threads");

constinit bool can_query_us = true;

// libomp looks for our functions in the global scope, which lacks us if we came with dlopen. It
// looks for __tgt_target_nowait_query only as it starts, so for that one it may be too late.
[[gnu::constructor]] void join_global_scope() {
  if (dlsym(dlopen(nullptr, RTLD_LAZY), "__tgt_target_nowait_query")) return;
  can_query_us = !known_threads.get() || known_threads.get()(nullptr) == 0;
  if (Dl_info self; dladdr(&can_query_us, &self) != 0)
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

constexpr abi::SourceLocation nowhere{{}, ";unknown;unknown;0;0;;"};

// A depend object points at its dependences, and the record before them holds their count.
std::vector<Dependence> expand(std::span<void* const> depend_objects) {
  std::vector<Dependence> dependences;
  for (const void* object : depend_objects) {
    const auto* first = static_cast<const Dependence*>(object);
    dependences.insert(dependences.end(), first, first + first[-1].address);
  }
  return dependences;
}

}  // namespace

int default_device() {
  auto* ask = get_default_device.get();
  return ask ? ask() : settings().default_device;
}

void** async_handle() {
  if (!can_query_us || !thread_number.get() || !has_task_team.get() || !get_async_handle.get())
    return nullptr;
  const int thread = thread_number.get()(&nowhere);
  return thread >= 0 && has_task_team.get()(thread) ? get_async_handle.get()(thread) : nullptr;
}

void wait_for_dependences(const abi::SourceLocation* location, int thread,
                          std::span<Dependence> dependences, std::span<Dependence> unaliased) {
  if ((dependences.empty() && unaliased.empty()) || !wait_deps.get()) return;
  wait_deps.get()(location, thread, static_cast<int>(dependences.size()), dependences.data(),
                  static_cast<int>(unaliased.size()), unaliased.data());
}

void run_as_task(std::function<void()> work, std::span<void* const> depend_objects) {
  if (!thread_number.get() || !allocate_target_task.get() || !start_task.get()) {
    work();
    return;
  }
  const auto routine = [](int, Task* task) {
    const std::unique_ptr<Work> owned(work_of(*task).load(std::memory_order_acquire));
    (*owned)();
    return 0;
  };
  const int thread = thread_number.get()(&nowhere);
  Task* task = allocate_target_task.get()(&nowhere, thread, 0, sizeof(Task), sizeof(void*), routine,
                                          abi::default_device);
  work_of(*task).store(new Work(std::move(work)), std::memory_order_release);
  auto dependences = expand(depend_objects);
  start_task.get()(&nowhere, thread, task, static_cast<int>(dependences.size()), dependences.data(),
                   0, nullptr);
}

}  // namespace baton::libomp
