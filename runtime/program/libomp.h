// What Baton asks of the libomp that the program loaded. It links none: their sonames differ, and a
// second one must not come in. Each function has a meaning for a program without libomp too.
#pragma once

#include <functional>
#include <span>

#include "runtime/program/abi.h"

namespace baton::libomp {

struct Dependence {
  std::intptr_t address;
  std::size_t size;
  std::uint8_t flags;
};

int default_device();

// Where the current task keeps the handle of work that is still in flight; null if the task cannot
// outlast its routine. While the handle is not null, libomp calls __tgt_target_nowait_query.
void** async_handle();

void wait_for_dependences(const abi::SourceLocation* location, int thread,
                          std::span<Dependence> dependences, std::span<Dependence> unaliased = {});

// Runs the work in a deferred target task, ordered by these omp_depend_t objects.
void run_as_task(std::function<void()> work, std::span<void* const> depend_objects);

}  // namespace baton::libomp
