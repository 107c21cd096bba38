// perf_opener LIBRARY ARGUMENT...
// Runs the library's `main`. It is opened as Python would, so its libomp is not in the global
// scope.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  int (*run)(int, char**) = library ? dlsym(library, "main") : NULL;
  if (run) return run(argc - 1, argv + 1);
  fprintf(stderr, "%s\n", dlerror());
  return 1;
}
