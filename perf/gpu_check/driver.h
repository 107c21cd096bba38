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
  void* input;  // Where the program has the data of each transfer.
  void* output;
};

// A way to run a region, from its input to its output.
struct Technique {
  const char* name;
  void (*run)(const struct Region* region);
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
  // This vendor's own, up to one without a name; or null.
  const struct Technique* techniques;
};

extern const struct Driver cuda_driver;
extern const struct Driver hsa_driver;

// Copy between the program's memory and the pinned side of the transfers.
void stage(const struct Region* region);
void unstage(const struct Region* region);

void* open_library(const char* name);
void* find_function(void* library, const char* name);
void check_status(int status, const char* function);

#ifdef __cplusplus
}
#endif
