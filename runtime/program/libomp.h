// What Baton asks of the libomp that the program loaded. It links none: their sonames differ, and a
// second one must not come in.
#pragma once

#include <functional>
#include <span>

#include "runtime/program/abi.h"

// libomp's kmp_task_t. The compiler's own fields follow.
struct BatonTask {
  using Routine = int(int thread, BatonTask* task);

  void* shared;
  Routine* routine;
  std::int32_t part;
  Routine* destroy;
  void* priority;
};

namespace baton::libomp {

using Task = BatonTask;
using Routine = Task::Routine;
using Location = const abi::SourceLocation*;

namespace task_flag {
inline constexpr int tied = 0x1;
inline constexpr int has_destructors = 0x8;
inline constexpr int detachable = 0x40;
}  // namespace task_flag

struct Dependence {
  std::intptr_t address;
  std::size_t size;
  std::uint8_t kind;
};

namespace dependence {
inline constexpr std::uint8_t in = 0x1;
inline constexpr std::uint8_t out = 0x2;
inline constexpr std::uint8_t inout = in | out;
inline constexpr std::uint8_t mutexinoutset = 0x4;
inline constexpr std::uint8_t inoutset = 0x8;
inline constexpr std::uint8_t all_memory = 0x80;
}  // namespace dependence

inline Dependence inout_on(std::intptr_t address) { return {address, 1, dependence::inout}; }

// Turns mutexinoutset into inout, for a task that stands for work which runs outside it: libomp
// excludes other tasks only while this one is scheduled.
void order_mutual_exclusions(std::span<Dependence> dependences);

// These have a meaning for a program without libomp too.

int default_device();

// Whether libomp calls __tgt_target_nowait_query for a task that has left a handle.
bool can_poll_tasks();

// Where the current task keeps that handle; null if the task cannot outlast its routine.
void** async_handle();

// Other tasks may run meanwhile. The lists are edited.
void wait_for_dependences(Location location, int thread, std::span<Dependence> dependences,
                          std::span<Dependence> unaliased = {});

// Runs the work in a deferred target task, ordered by these omp_depend_t objects.
void run_as_task(std::function<void()> work, std::span<void* const> depend_objects);

// The rest need `can_poll_tasks`, and go past libbaton-tasks.so.

int this_thread();

// The place of the thread's current task's handle, which also serves to name that task.
void** current_task(int thread);

bool has_cancellation();
bool is_in_final_task();
bool is_in_explicit_task();

int team_size();
int thread_limit();
void limit_threads(int thread, int limit);  // For the current task.

// With room for one shared pointer.
Task* allocate_task(Location location, int thread, int flags, Routine* routine);
Task* allocate_target_task(Location location, int thread, int flags, std::size_t size,
                           std::size_t shared_size, Routine* routine, std::int64_t device);

// libomp edits the list.
int start_task(Location location, int thread, Task* task, std::span<Dependence> dependences);

void wait_for_children_outside_parallel();

// While it lives, the thread's current task is a new child of the one before.
class UndeferredTask {
 public:
  explicit UndeferredTask(int thread);
  ~UndeferredTask();
  UndeferredTask(const UndeferredTask&) = delete;

  int thread() const { return thread_; }

 private:
  const int thread_;
  Task* const task_;
};

}  // namespace baton::libomp
