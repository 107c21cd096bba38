#include "runtime/tasks/interception.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include "common/base/no_cancellation.h"
#include "common/base/once.h"
#include "runtime/devices/device_list.h"
#include "runtime/observe/observers.h"
#include "runtime/tasks/chains.h"
#include "runtime/tasks/hooks.h"

namespace baton::tasks {
namespace {

using libomp::Dependence;
using libomp::Location;
using libomp::Task;
namespace task_flag = libomp::task_flag;

struct Shared {
  Chains chains;
  Bodies bodies;
};

Shared& shared() {
  return made_once([] { return new Shared; });
}

Chains& chains() { return shared().chains; }

// After exit or fork: new tasks are libomp's, and what is left of the old ones is dropped.
constinit std::atomic<bool> is_over = false;

// The compiler fills a task between two calls, and a copy constructor may make further ones.
struct Unstarted {
  std::shared_ptr<Link> link;
  Unstarted* outer;
};

struct ThreadState {
  Unstarted* unstarted = nullptr;
  unsigned depth = 0;  // Of calls into this file.
  unsigned stand_ins = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_threads;

struct Inside {
  NoCancellation no_cancellation;
  Inside() { ++this_threads.depth; }
  ~Inside() { --this_threads.depth; }
};

// Cancellation discards a task without running it, and a tool would be told of the stand-ins.
bool is_on() {
  const bool& suits = made_once([] {
    observe::connect_tool();
    return new bool(!libomp::has_cancellation() && !observe::has_tool());
  });
  return suits && !is_over.load(std::memory_order_relaxed);
}

// libomp would poll from its destructor, when the driver has gone. If a signal handler has called
// exit in the middle of our work, nothing can be finished.
void finish_at_exit() {
  if (!is_over && this_threads.depth == 0 && chains().open_links() > 0)
    libomp::wait_for_children_outside_parallel();
  is_over = true;
  chains().stop();
}

// Each of our tasks in libomp owns a reference to its node. TSan cannot see libomp hand it over.
template <class Held>
std::atomic_ref<std::shared_ptr<Held>*> held_by(Task* task) {
  return std::atomic_ref(*static_cast<std::shared_ptr<Held>**>(task->shared));
}

template <class Held>
Task* holding(Task* task, const std::shared_ptr<Held>& node) {
  held_by<Held>(task).store(new std::shared_ptr(node), std::memory_order_release);
  return task;
}

template <class Held>
std::unique_ptr<std::shared_ptr<Held>> take_from(Task* task) {
  return std::unique_ptr<std::shared_ptr<Held>>(
      held_by<Held>(task).load(std::memory_order_acquire));
}

void close_link(int thread, Link& link) {
  link.task.destroy(thread);
  chains().close(link);
}

// The first to come runs it.
void run_on_host(int thread, Link& link) {
  if (link.is_taken.exchange(true)) return;
  link.task.run_and_wait(thread, link.lateness);
  chains().finish(link);
}

int run_by_helper(int thread, Task* task) {
  const auto held = take_from<Link>(task);
  const Inside inside;
  run_on_host(thread, **held);
  if (!(*held)->has_explicit_parent) close_link(thread, **held);
  return 0;
}

// libomp runs this when the link's predecessors have completed, and polls while it has a handle.
// In a team of one it runs a successor from within its predecessor, so now and then one stays even
// though it is done, or the stack would overflow.
int run_stand_in(int thread, Task* task) {
  constexpr unsigned max_stand_ins_in_a_row = 64;
  auto held = take_from<Link>(task);
  if (is_over) return 0;
  const Inside inside;
  Link& link = **held;
  // A team's barrier may lose a task that libomp is polling, if its parent has ended.
  const bool may_be_polled = !link.has_explicit_parent || libomp::team_size() == 1;
  if (!link.is_on_gpu && !(link.has_helper && may_be_polled)) run_on_host(thread, link);
  bool is_finished = (link.is_on_gpu && chains().offer(*held, true)) || chains().poll(*held);
  for (; !is_finished && !may_be_polled; is_finished = chains().poll(*held)) sched_yield();
  if (is_finished && (!may_be_polled || ++this_threads.stand_ins % max_stand_ins_in_a_row != 0)) {
    close_link(thread, link);
  } else {
    // The low bit tells it from a construct's handle.
    std::atomic_ref(*libomp::current_task(thread))
        .store(byte_address(held.release()) + 1, std::memory_order_release);
  }
  return 0;
}

// It is untied so that it can be polled. Being detachable makes libomp keep track of it outside
// parallel regions too.
void start_stand_in(Location location, int thread, const std::shared_ptr<Link>& link,
                    std::span<Dependence> dependences) {
  Task* task = libomp::allocate_task(location, thread, task_flag::detachable, run_stand_in);
  libomp::start_task(location, thread, holding(task, link), dependences);
}

// With hidden helper threads, a barrier misses a target task whose parent, an explicit task, has
// ended. A stand-in is a task of the team, which it does not miss.
void hand_to_libomp(Location location, int thread, const std::shared_ptr<Link>& link, bool is_free,
                    std::span<Dependence> dependences) {
  link->lateness = late::on_cpu;
  link->has_helper = is_free || !link->has_explicit_parent;
  if (link->has_helper) {
    Task* task = libomp::allocate_target_task(location, thread, task_flag::tied, sizeof(Task),
                                              sizeof(void*), run_by_helper, abi::default_device);
    libomp::start_task(location, thread, holding(task, link),
                       link->has_explicit_parent ? std::span<Dependence>() : dependences);
  }
  if (link->has_explicit_parent) start_stand_in(location, thread, link, dependences);
}

void start_link(Location location, int thread, const std::shared_ptr<Link>& link,
                std::vector<Dependence> dependences) {
  const Inside inside;
  TargetTask& task = link->task;
  const void* parent = libomp::current_task(thread);
  const Body body = task.body();
  link->is_on_gpu =
      !task.device().context().info().runs_in_submit && body.kind != Body::Kind::host_code;
  if (auto finished = chains().wait_for_backlog(parent, link->is_on_gpu); !finished.empty())
    libomp::wait_for_dependences(location, thread, finished);

  // Chains runs a body that is put off, once all that the link depends on are queued or finished.
  const bool is_put_off =
      body.is_better_late && !dependences.empty() && chains().has_work_on_host(parent);
  const auto is_short = [&] { return !link->is_on_gpu && body.is_short_for(task.work()); };
  if (body.kind == Body::Kind::offloads && !is_put_off) {
    // Without a task of its own, the body's thread_limit would land on the parent.
    const libomp::UndeferredTask frame(thread);
    task.run_body(thread);
    if (is_short() && chains().is_idle(parent)) {
      task.run_and_wait(thread, nullptr);
      return task.destroy(thread);
    }
  }

  libomp::order_mutual_exclusions(dependences);  // The kernel may run before its stand-in does.
  simplify(dependences);
  link->has_explicit_parent = libomp::is_in_explicit_task();
  if (link->is_on_gpu) link->state = Node::State::waiting;
  const bool is_free = chains().add_link(parent, link, dependences);
  if (link->is_on_gpu && chains().offer(link, is_free)) return close_link(thread, *link);
  if (is_put_off && is_free && !link->is_on_gpu) {
    const libomp::UndeferredTask frame(thread);
    task.run_body(thread);
  }
  if (is_free && !link->is_on_gpu && task.has_call() && is_short()) {
    {
      const libomp::UndeferredTask frame(thread);
      run_on_host(thread, *link);
    }
    return close_link(thread, *link);
  }
  if (link->token != 0) dependences.push_back(libomp::inout_on(link->token));
  if (link->is_on_gpu) return start_stand_in(location, thread, link, dependences);
  hand_to_libomp(location, thread, link, is_free, dependences);
}

int note_host_task_finished(int /*thread*/, Task* marker) {
  const auto held = take_from<Node>(marker);
  if (is_over) return 0;
  const Inside inside;
  chains().finish(**held);
  chains().close(**held);
  return 0;
}

// A marker task, which depends on the host task alone, tells when that has completed.
int start_host_task(Location location, int thread, Task* task,
                    std::vector<Dependence> dependences) {
  const auto node = std::make_shared<Node>();
  simplify(dependences);
  chains().add_host_task(libomp::current_task(thread), node, dependences);
  Dependence own = libomp::inout_on(node->token);
  dependences.push_back(own);
  const int result = libomp::start_task(location, thread, task, dependences);
  Task* marker = libomp::allocate_task(location, thread, task_flag::tied, note_host_task_finished);
  libomp::start_task(location, thread, holding(marker, node), {&own, 1});
  return result;
}

// Null if the task is libomp's own.
std::shared_ptr<Link> take_unstarted(const Task* task) {
  const Unstarted* latest = this_threads.unstarted;
  if (!latest || latest->link->task.record() != task) return nullptr;
  const std::unique_ptr<Unstarted> taken(std::exchange(this_threads.unstarted, latest->outer));
  return std::move(taken->link);
}

// Null also if the device cannot be used. That is no error yet: the construct's `if` may be false.
TargetDevice* usable_device(std::int64_t number) {
  const auto device =
      device_list().open(number == abi::default_device ? libomp::default_device() : number);
  return device && *device && (*device)->wait_until_current() ? *device : nullptr;
}

Task* allocate_hook(const void* place, int thread, int flags, std::size_t size,
                    std::size_t shared_size, libomp::Routine* routine, std::int64_t device_number) {
  const auto location = static_cast<Location>(place);
  TargetDevice* device =
      is_on() && !libomp::is_in_final_task() ? usable_device(device_number) : nullptr;
  if (!device)
    return libomp::allocate_target_task(location, thread, flags, size, shared_size, routine,
                                        device_number);
  // After the driver's own exit handler, so that it runs before that one.
  made_once([] { return new int(std::atexit(finish_at_exit)); });
  auto link = std::make_shared<Link>(TargetTask::Layout{flags, size, shared_size, routine}, *device,
                                     shared().bodies);
  this_threads.unstarted = new Unstarted{std::move(link), this_threads.unstarted};
  return this_threads.unstarted->link->task.record();
}

int start_after_hook(const void* place, int thread, Task* task, int count, void* list,
                     int unaliased_count, void* unaliased) {
  const auto location = static_cast<Location>(place);
  std::vector<Dependence> dependences;
  dependences.reserve(count + unaliased_count + 1);
  std::copy_n(static_cast<const Dependence*>(list), count, std::back_inserter(dependences));
  std::copy_n(static_cast<const Dependence*>(unaliased), unaliased_count,
              std::back_inserter(dependences));
  if (const auto link = take_unstarted(task)) {
    start_link(location, thread, link, std::move(dependences));
    return 0;
  }
  if (dependences.empty() || !is_on())
    return libomp::start_task(location, thread, task, dependences);
  return start_host_task(location, thread, task, std::move(dependences));
}

int start_hook(const void* place, int thread, Task* task) {
  const auto location = static_cast<Location>(place);
  const auto link = take_unstarted(task);
  if (!link) return libomp::start_task(location, thread, task, {});
  start_link(location, thread, link, {});
  return 0;
}

constexpr BatonTaskHooks task_hooks = {allocate_hook, start_after_hook, start_hook};

// Every caller in the process must come through the library, or a host task might go unseen.
bool is_in_front(const void* library_function) {
  const void* first = dlsym(dlopen(nullptr, RTLD_LAZY), "__kmpc_omp_task_with_deps");
  Dl_info library{}, owner{};
  return first && dladdr(library_function, &library) && dladdr(first, &owner) &&
         library.dli_fbase == owner.dli_fbase;
}

}  // namespace

void connect() {
  static constinit std::atomic<bool> is_connected = false;
  void* function = is_connected ? nullptr : dlsym(RTLD_DEFAULT, BATON_CONNECT_TASKS);
  if (!function || !takes_over_tasks() || !is_in_front(function) || !libomp::can_poll_tasks() ||
      is_connected.exchange(true))
    return;
  pthread_atfork(nullptr, nullptr, [] { is_over = true; });
  reinterpret_cast<void (*)(const BatonTaskHooks*)>(function)(&task_hooks);
}

bool poll_stand_in(void** handle) {
  const std::atomic_ref slot(*handle);
  auto* tagged = static_cast<std::byte*>(slot.load(std::memory_order_acquire));
  if (reinterpret_cast<std::uintptr_t>(tagged) % 2 == 0) return false;
  const auto* held = reinterpret_cast<std::shared_ptr<Link>*>(tagged - 1);
  if (!is_over) {
    const Inside inside;
    const int thread = libomp::this_thread();
    // The helper task may lie under this one in the thread's own list.
    if (!(*held)->is_on_gpu) run_on_host(thread, **held);
    if (!chains().poll(*held)) return sched_yield(), true;
    close_link(thread, **held);
  }
  delete held;
  slot.store(nullptr, std::memory_order_release);
  return true;
}

}  // namespace baton::tasks
