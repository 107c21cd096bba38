// late_opener LIBOMP unused|loaded|started local|global LIBRARY
// Loads offload code as an interpreter does, with libomp absent, idle or at work beforehand.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* found(void* result) {
  if (result != NULL) return result;
  fprintf(stderr, "%s\n", dlerror());
  exit(2);
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  if (strcmp(argv[2], "unused") != 0) {
    void* libomp = found(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL));
    int (*max_threads)(void) = found(dlsym(libomp, "omp_get_max_threads"));
    if (strcmp(argv[2], "started") == 0) max_threads();
  }
  const int scope = strcmp(argv[3], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
  int (*run_library)(void) = found(dlsym(found(dlopen(argv[4], RTLD_NOW | scope)), "run_library"));
  return run_library();
}
