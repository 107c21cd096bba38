// Flang compiles kernels for x86-64 as it does for a GPU, so they call functions that only a GPU's
// device runtime has. These are those functions, on top of libomp. They are linked into the image,
// never into the host's code, and are hidden there.
//
// Such a kernel has no call that starts teams, so it always runs as one team.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// libomp's. A `location` is the compiler's record of a place in the source.
typedef void Microtask(int32_t* thread, int32_t* bound_thread, void* shared);
int32_t __kmpc_global_thread_num(void* location);
void __kmpc_push_num_threads(void* location, int32_t thread, int32_t count);
void __kmpc_fork_call(void* location, int32_t argument_count, Microtask* body, ...);
void __kmpc_serialized_parallel(void* location, int32_t thread);
void __kmpc_end_serialized_parallel(void* location, int32_t thread);
int omp_get_max_threads(void);
int omp_get_num_threads(void);
int omp_get_thread_num(void);

// How <kernel>_kernel_environment starts.
struct KernelEnvironment {
  uint8_t modes[3];
  int32_t min_threads;
  int32_t max_threads;
};

// Of the kernel that this thread has entered.
static _Thread_local int32_t thread_limit;
static _Thread_local bool has_left_host_team;

int omp_is_initial_device(void) { return 0; }

// Returns -1, which tells the calling thread to run the region's code.
int32_t __kmpc_target_init(const struct KernelEnvironment* kernel) {
  thread_limit = kernel->max_threads;
  // A loop or barrier in the kernel must not count on the other threads of the caller's team.
  has_left_host_team = omp_get_num_threads() > 1;
  if (has_left_host_team) __kmpc_serialized_parallel(NULL, __kmpc_global_thread_num(NULL));
  return -1;
}

void __kmpc_target_deinit(void) {
  if (has_left_host_team) __kmpc_end_serialized_parallel(NULL, __kmpc_global_thread_num(NULL));
}

// Flang gathers what the body shares into one argument, or passes none.
void __kmpc_parallel_51(void* location, int32_t thread, int32_t if_clause, int32_t num_threads,
                        int32_t proc_bind, Microtask* body, void* gpu_wrapper, void** arguments,
                        int64_t argument_count) {
  (void)proc_bind;
  (void)gpu_wrapper;
  int32_t count = num_threads > 0 ? num_threads : omp_get_max_threads();
  if (thread_limit > 0 && count > thread_limit) count = thread_limit;
  __kmpc_push_num_threads(location, thread, if_clause ? count : 1);
  __kmpc_fork_call(location, 1, body, argument_count > 0 ? arguments[0] : NULL);
}

// From flang 22. It adds a last argument, for a modifier that flang never sets.
__attribute__((
    alias("__kmpc_parallel_51"))) extern __typeof__(__kmpc_parallel_51) __kmpc_parallel_60;

// The loops call `body` with iteration numbers from 0. Later arguments are left unread: flang's
// chunk sizes are always 0, which gives each thread one stretch of the loop.
#define DEFINE_LOOPS(suffix, Count)                                                              \
  void __kmpc_distribute_static_loop_##suffix(void* location, void (*body)(Count, void*),        \
                                              void* shared, Count iterations) {                  \
    (void)location;                                                                              \
    for (Count i = 0; i < iterations; ++i) body(i, shared);                                      \
  }                                                                                              \
  void __kmpc_for_static_loop_##suffix(void* location, void (*body)(Count, void*), void* shared, \
                                       Count iterations, Count threads) {                        \
    (void)location;                                                                              \
    const Count thread = omp_get_thread_num();                                                   \
    const Count share = iterations / threads;                                                    \
    const Count left_over = iterations % threads;                                                \
    const Count first = thread * share + (thread < left_over ? thread : left_over);              \
    for (Count i = 0; i < share + (thread < left_over); ++i) body(first + i, shared);            \
  }                                                                                              \
  __attribute__((alias(                                                                          \
      "__kmpc_for_static_loop_" #suffix))) extern __typeof__(__kmpc_for_static_loop_##suffix)    \
      __kmpc_distribute_for_static_loop_##suffix;

DEFINE_LOOPS(4u, uint32_t)
DEFINE_LOOPS(8u, uint64_t)
