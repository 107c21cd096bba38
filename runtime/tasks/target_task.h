// The task that the compiler makes of a nowait construct, kept by Baton in place of libomp.
//
// The task's body builds arguments and makes one call of the runtime. It is run early, and that
// call is saved, to be carried out when its turn comes. One thread at a time.
#pragma once

#include <memory>
#include <vector>

#include "runtime/clauses/construct_call.h"
#include "runtime/devices/target_device.h"
#include "runtime/tasks/bodies.h"

namespace baton::tasks {

class TargetTask {
 public:
  // What __kmpc_omp_target_task_alloc is given.
  struct Layout {
    int flags;
    std::size_t size;
    std::size_t shared_size;
    libomp::Routine* routine;
  };

  TargetTask(const Layout& layout, TargetDevice& device, Bodies& bodies);

  // For the compiler's code to fill in.
  libomp::Task* record() const { return record_.get(); }

  TargetDevice& device() const { return device_; }
  Body body() const { return bodies_.find(routine_); }

  // Once, as part of a task that has no other business. Afterwards the call has been saved, or else
  // the body was host code, and the task's work is done.
  //
  // A region's body also works out the loop's length and the numbers of teams and threads, from
  // host memory that an earlier task may have yet to write. So it is better late, unless it has
  // firstprivate arrays, whose values must be saved at once.
  void run_body(int thread);
  bool has_call() const { return has_call_; }

  // For an entry point of the runtime. True if this thread is running a body, which has the call
  // now.
  static bool save_if_in_body(const ConstructCall& call);

  // These need the saved call.
  ConstructCall& call() { return call_; }
  // For the CPU, a guess at what it has to do: its iterations, bytes and whole-number arguments.
  // Nothing if it can reach the program's own memory, and so may be waiting for the program.
  std::optional<std::size_t> work() const;

  // Runs the body if that is still to do, and then its call, to the end.
  void run_and_wait(int thread, Lateness lateness);

  // Destroys the task's firstprivate objects.
  void destroy(int thread);

 private:
  static constexpr std::size_t record_alignment = 64;  // As libomp's.

  struct FreeRecord {
    void operator()(libomp::Task* record) const {
      ::operator delete(record, std::align_val_t{record_alignment});
    }
  };

  void save(const ConstructCall& call);

  TargetDevice& device_;
  Bodies& bodies_;
  libomp::Routine* const routine_;
  const bool has_destructors_;
  std::unique_ptr<libomp::Task, FreeRecord> record_;

  const void* running_in_ = nullptr;  // libomp's task, while the body runs.
  bool has_call_ = false;
  bool has_firstprivates_ = false;
  ConstructCall call_{};
  abi::KernelArguments kernel_{};
  std::vector<std::byte> saved_bytes_;  // The call's arrays, then its firstprivate values.
  int thread_limit_ = 0;
};

}  // namespace baton::tasks
