// What libbaton-tasks.so and the runtime know of each other. This header is C as well as C++.
//
// The library takes the place of three functions of libomp. Until a runtime has connected, it
// passes every call on; from then on it calls the hooks, which reach libomp by themselves.
#pragma once

#include <stddef.h>  // NOLINT(modernize-deprecated-headers)
#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

struct BatonTask;  // libomp's kmp_task_t.

struct BatonTaskHooks {
  // __kmpc_omp_target_task_alloc
  struct BatonTask* (*allocate)(const void* location, int thread, int flags, size_t size,
                                size_t shared_size, int (*routine)(int, struct BatonTask*),
                                int64_t device);

  // __kmpc_omp_task_with_deps
  int (*start_after)(const void* location, int thread, struct BatonTask* task, int count,
                     void* dependences, int unaliased_count, void* unaliased);

  // __kmpc_omp_task
  int (*start)(const void* location, int thread, struct BatonTask* task);
};

// The library's `void (const struct BatonTaskHooks*)`. It declines if a task with dependences has
// gone past it already, since that would be a predecessor which the runtime has never seen.
#define BATON_CONNECT_TASKS "baton_tasks_connect_v1"
