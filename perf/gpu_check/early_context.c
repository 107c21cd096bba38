// Preloaded, this makes stock libomptarget spin while it waits for an NVIDIA GPU. Stock asks the
// driver for sleeping waits only if nobody has opened the primary context before it.
#include <dlfcn.h>

#include "perf/check.h"

__attribute__((constructor)) static void open_primary_context(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  CHECK(driver != NULL);
  int (*init)(unsigned) = dlsym(driver, "cuInit");
  int (*retain)(void**, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
  void* context = NULL;
  CHECK(init(0) == 0 && retain(&context, 0) == 0);
}
