// The least that a program can ask of a GPU's driver to run a region. It uses none of Baton's code.
// A call that fails ends the process.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { KERNEL_ARGUMENTS = 4 };

// The kernel `add` of test/plugins/kernels.c: to[i] = from[i] + addend, for i below count.
#define KERNEL_NAME "add"

// Between pinned and device memory. A size of 0 is no copy.
struct Transfer {
  void* to;
  const void* from;
  size_t bytes;
};

struct Region {
  struct Transfer upload;
  uint64_t arguments[KERNEL_ARGUMENTS];
  struct Transfer download;
};

struct Driver {
  void (*start)(void);
  void (*open_first_gpu)(void);
  // Prints a line each: the GPU's name, its architecture and the driver's version.
  void (*describe)(void);
  void (*load)(const void* image, size_t bytes);
  void* (*allocate_device)(size_t bytes);
  void* (*allocate_pinned)(size_t bytes);
  // Queues the upload, one thread of the kernel and the download, and waits once.
  void (*run)(const struct Region* region);
};

extern const struct Driver cuda_driver;
extern const struct Driver hsa_driver;

void* open_library(const char* name);
void* find_function(void* library, const char* name);
void check_status(int status, const char* function);

#ifdef __cplusplus
}
#endif
