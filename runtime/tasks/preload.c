// libbaton-tasks.so. It is preloaded into shells, launchers and interpreters too, so it needs only
// the C library, and does nothing until it is called.
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/tasks/hooks.h"

// Programs ask for libomp's symbol version, which a definition with no version satisfies.
#define EXPORT __attribute__((visibility("default")))

typedef int Routine(int thread, struct BatonTask* task);
typedef struct BatonTaskHooks Functions;

static const Functions declined;
static const Functions* _Atomic hooks;

// Libraries that Python opens keep their libomp out of the global scope, and each may have its own.
// The slow search is made once for all the routines in a library's code.
struct Known {
  uintptr_t start;
  size_t size;
  Functions libomp;
};
enum { known_count = 8 };
static _Thread_local struct Known known[known_count] __attribute__((tls_model("initial-exec")));

static Functions global_libomp;

static Functions find_in(void* scope) {
  return (Functions){dlsym(scope, "__kmpc_omp_target_task_alloc"),
                     dlsym(scope, "__kmpc_omp_task_with_deps"), dlsym(scope, "__kmpc_omp_task")};
}

__attribute__((constructor)) static void find_global_libomp(void) {
  global_libomp = find_in(RTLD_NEXT);
  dlerror();  // A program's first question must not get our answer.
}

// As the loader would have bound it: in the global scope, or else among the routine's own
// libraries.
static Functions find_libomp(Routine* routine) {
  Functions found = find_in(RTLD_NEXT);
  Dl_info object;
  if (!found.start && dladdr((void*)routine, &object)) {
    void* scope = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (scope) found = find_in(scope);
    if (scope) dlclose(scope);
  }
  if (found.start) return found;
  fputs("baton: error: libbaton-tasks.so finds no libomp behind it; take it out of LD_PRELOAD\n",
        stderr);
  _Exit(EXIT_FAILURE);
}

static int widen_to_segment(struct dl_phdr_info* object, size_t unused, void* data) {
  (void)unused;
  struct Known* code = data;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[i];
    const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type != PT_LOAD || code->start - start >= segment->p_memsz) continue;
    code->start = start;
    code->size = segment->p_memsz;
    return 1;
  }
  return 0;
}

__attribute__((noinline)) static const Functions* learn_libomp_of(Routine* routine) {
  struct Known code = {(uintptr_t)routine, 1, find_libomp(routine)};
  dl_iterate_phdr(widen_to_segment, &code);
  for (int i = known_count - 1; i > 0; --i) known[i] = known[i - 1];
  known[0] = code;
  return &known[0].libomp;
}

static const Functions* libomp_of(Routine* routine) {
  if (global_libomp.start) return &global_libomp;
  for (int i = 0; i < known_count; ++i)
    if ((uintptr_t)routine - known[i].start < known[i].size) return &known[i].libomp;
  return learn_libomp_of(routine);
}

static const Functions* next_for(Routine* routine) {
  const Functions* connected = atomic_load_explicit(&hooks, memory_order_acquire);
  return connected && connected != &declined ? connected : libomp_of(routine);
}

static Routine* routine_of(struct BatonTask* task) { return ((Routine**)task)[1]; }

// A shared AddressSanitizer would refuse to start behind this library. `baton run` says the same
// in ASAN_OPTIONS, for a program that has its own defaults, but a script may replace that variable.
EXPORT const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }

EXPORT void baton_tasks_connect_v1(const Functions* offered) {
  const Functions* none = NULL;
  atomic_compare_exchange_strong(&hooks, &none, offered);
}

EXPORT struct BatonTask* __kmpc_omp_target_task_alloc(const void* location, int thread, int flags,
                                                      size_t size, size_t shared_size,
                                                      Routine* routine, int64_t device) {
  return next_for(routine)->allocate(location, thread, flags, size, shared_size, routine, device);
}

EXPORT int __kmpc_omp_task_with_deps(const void* location, int thread, struct BatonTask* task,
                                     int count, void* dependences, int unaliased_count,
                                     void* unaliased) {
  if (!atomic_load_explicit(&hooks, memory_order_relaxed)) {
    const Functions* none = NULL;
    atomic_compare_exchange_strong(&hooks, &none, &declined);
  }
  return next_for(routine_of(task))
      ->start_after(location, thread, task, count, dependences, unaliased_count, unaliased);
}

EXPORT int __kmpc_omp_task(const void* location, int thread, struct BatonTask* task) {
  return next_for(routine_of(task))->start(location, thread, task);
}
