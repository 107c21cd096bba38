// The least that a program can ask of a GPU's driver to run a region. It uses none of Baton's code.
// A call that fails ends the process.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { KERNEL_ARGUMENTS = 4, LANES = 2, LONGEST_CHAIN = 100 };

// The kernel `add` of test/plugins/kernels.c: to[i] = from[i] + addend, for i below count.
#define KERNEL_NAME "add"
// Another from there, with the same arguments.
#define STENCIL_NAME "stencil"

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

// An upload, launches of one kernel and a download, each after the one before. Chains on different
// lanes are independent. A lane's chain must be waited for before its next is queued.
struct Chain {
  int lane;
  struct Transfer upload;
  int is_stencil;
  int launches;
  uint64_t arguments[LONGEST_CHAIN][KERNEL_ARGUMENTS];
  struct Transfer download;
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
  void (*queue_chain)(const struct Chain* chain);
  void (*wait_for_chain)(const struct Chain* chain);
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
