#include "runtime/program/libomp.h"

#include <dlfcn.h>

#include <atomic>
#include <memory>
#include <vector>

#include "common/base/settings.h"

namespace baton::libomp {
namespace {

using Work = std::function<void()>;

// libomp orders the hand-over of a task as well, but ThreadSanitizer cannot see that.
std::atomic_ref<Work*> work_of(Task& task) {
  return std::atomic_ref(*static_cast<Work**>(task.shared));
}

enum class Scope : std::uint8_t { program, libomp_itself };

void* look_up(const char* name, Scope scope) {
  if (scope == Scope::program) return dlsym(RTLD_DEFAULT, name);
  Dl_info libomp{};
  const void* any = dlsym(RTLD_DEFAULT, "__kmpc_omp_task_alloc");
  if (!any || !dladdr(any, &libomp)) return nullptr;
  void* library = dlopen(libomp.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return library ? dlsym(library, name) : dlsym(RTLD_DEFAULT, name);
}

// Looked up on first use, without a lock that a constructor inside dlopen could wait on.
template <class Signature>
class Import {
 public:
  constexpr explicit Import(const char* name, Scope scope = Scope::program)
      : name_(name), scope_(scope) {}

  Signature* get() {
    Signature* function = function_.load(std::memory_order_relaxed);
    if (!function) [[unlikely]] {
      function = reinterpret_cast<Signature*>(look_up(name_, scope_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

 private:
  const char* name_;
  Scope scope_;
  std::atomic<Signature*> function_ = nullptr;
};

using StartAfter = int(Location, int, Task*, int, Dependence*, int, Dependence*);

constinit Import<int()> get_default_device("omp_get_default_device");
constinit Import<int()> get_cancellation("omp_get_cancellation");
constinit Import<int()> get_num_threads("omp_get_num_threads");
constinit Import<int()> get_level("omp_get_level");
constinit Import<int()> in_final("omp_in_final");
constinit Import<int()> in_explicit_task("omp_in_explicit_task");
constinit Import<int()> get_thread_limit("omp_get_thread_limit");
constinit Import<void(Location, int, int)> set_thread_limit("__kmpc_set_thread_limit");
constinit Import<int(Location)> thread_number("__kmpc_global_thread_num");
constinit Import<bool(int)> has_task_team("__kmpc_omp_has_task_team");
constinit Import<void**(int)> get_async_handle("__kmpc_omp_get_target_async_handle_ptr");
constinit Import<void(Location, int)> begin_taskgroup("__kmpc_taskgroup");
constinit Import<void(Location, int)> end_taskgroup("__kmpc_end_taskgroup");
constinit Import<int(Location, int)> taskwait("__kmpc_omp_taskwait");
constinit Import<void(Location, int, Task*)> begin_undeferred("__kmpc_omp_task_begin_if0");
constinit Import<void(Location, int, Task*)> end_undeferred("__kmpc_omp_task_complete_if0");
constinit Import<Task*(Location, int, int, std::size_t, std::size_t, Routine*)> task_alloc(
    "__kmpc_omp_task_alloc");
constinit Import<Task*(Location, int, int, std::size_t, std::size_t, Routine*, std::int64_t)>
    target_task_alloc("__kmpc_omp_target_task_alloc", Scope::libomp_itself);
constinit Import<int(Location, int, Task*)> own_start("__kmpc_omp_task", Scope::libomp_itself);
constinit Import<StartAfter> own_start_after("__kmpc_omp_task_with_deps", Scope::libomp_itself);
constinit Import<StartAfter> start_after("__kmpc_omp_task_with_deps");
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

bool can_poll_tasks() {
  return can_query_us && thread_number.get() && has_task_team.get() && get_async_handle.get();
}

void** async_handle() {
  const int thread = can_poll_tasks() ? this_thread() : -1;
  return thread >= 0 && has_task_team.get()(thread) ? current_task(thread) : nullptr;
}

void order_mutual_exclusions(std::span<Dependence> dependences) {
  for (Dependence& each : dependences)
    if (each.kind == dependence::mutexinoutset) each.kind = dependence::inout;
}

// libomp's own wait, __kmpc_omp_wait_deps, keeps its record on the stack, and in older releases it
// returns while a predecessor's thread has still to write there. A task's record is on the heap.
void wait_for_dependences(Location location, int thread, std::span<Dependence> dependences,
                          std::span<Dependence> unaliased) {
  if ((dependences.empty() && unaliased.empty()) || !own_start_after.get()) return;
  order_mutual_exclusions(dependences);
  order_mutual_exclusions(unaliased);
  begin_taskgroup.get()(location, thread);
  Task* empty = allocate_task(location, thread, task_flag::tied, [](int, Task*) { return 0; });
  own_start_after.get()(location, thread, empty, static_cast<int>(dependences.size()),
                        dependences.data(), static_cast<int>(unaliased.size()), unaliased.data());
  end_taskgroup.get()(location, thread);
}

void run_as_task(std::function<void()> work, std::span<void* const> depend_objects) {
  if (!thread_number.get() || !target_task_alloc.get()) {
    work();
    return;
  }
  const auto routine = [](int, Task* task) {
    const std::unique_ptr<Work> owned(work_of(*task).load(std::memory_order_acquire));
    (*owned)();
    return 0;
  };
  const int thread = this_thread();
  Task* task = allocate_target_task(&nowhere, thread, 0, sizeof(Task), sizeof(void*), routine,
                                    abi::default_device);
  work_of(*task).store(new Work(std::move(work)), std::memory_order_release);
  // As the program would start it, so that links which depend on it know of it.
  auto dependences = expand(depend_objects);
  start_after.get()(&nowhere, thread, task, static_cast<int>(dependences.size()),
                    dependences.data(), 0, nullptr);
}

int this_thread() { return thread_number.get()(&nowhere); }
void** current_task(int thread) { return get_async_handle.get()(thread); }
bool has_cancellation() { return get_cancellation.get()(); }
bool is_in_final_task() { return in_final.get()(); }
bool is_in_explicit_task() { return in_explicit_task.get() && in_explicit_task.get()(); }
int team_size() { return get_num_threads.get()(); }
int thread_limit() { return get_thread_limit.get()(); }

void limit_threads(int thread, int limit) {
  if (limit != thread_limit() && set_thread_limit.get())
    set_thread_limit.get()(&nowhere, thread, limit);
}

Task* allocate_task(Location location, int thread, int flags, Routine* routine) {
  return task_alloc.get()(location, thread, flags, sizeof(Task), sizeof(void*), routine);
}

Task* allocate_target_task(Location location, int thread, int flags, std::size_t size,
                           std::size_t shared_size, Routine* routine, std::int64_t device) {
  return target_task_alloc.get()(location, thread, flags, size, shared_size, routine, device);
}

int start_task(Location location, int thread, Task* task, std::span<Dependence> dependences) {
  if (dependences.empty()) return own_start.get()(location, thread, task);
  return own_start_after.get()(location, thread, task, static_cast<int>(dependences.size()),
                               dependences.data(), 0, nullptr);
}

void wait_for_children_outside_parallel() {
  if (get_level.get()() == 0) taskwait.get()(&nowhere, this_thread());
}

UndeferredTask::UndeferredTask(int thread)
    : thread_(thread), task_(allocate_task(&nowhere, thread, task_flag::tied, nullptr)) {
  begin_undeferred.get()(&nowhere, thread_, task_);
}

UndeferredTask::~UndeferredTask() { end_undeferred.get()(&nowhere, thread_, task_); }

}  // namespace baton::libomp
