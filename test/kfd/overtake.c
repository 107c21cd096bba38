// One thread runs a long kernel that is followed by a large download. Meanwhile another thread
// copies both ways, and only then lets the kernel end. If those copies queue up behind the
// download, the program hangs.
#include <pthread.h>
#include <unistd.h>

#include "test/programs/check.h"

void* llvm_omp_target_alloc_host(size_t size, int device);

enum { words = 4 << 20 };
enum { not_started, running, may_end };

static int* stage;  // In pinned memory, which both the kernel and the host see.

static void* run_long_kernel(void* result) {
  int* out = result;
  int* seen = stage;
#pragma omp target map(from : out[ : words]) is_device_ptr(seen)
  {
    __atomic_store_n(seen, running, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(seen, __ATOMIC_SEQ_CST) != may_end) {
    }
    out[words - 1] = 6 + ON_DEVICE;
  }
  return NULL;
}

static void copy_there_and_back(int* on_device, int count) {
  const int device = omp_get_default_device(), host = omp_get_initial_device();
  int* sent = calloc(count, sizeof(int));
  int* received = calloc(count, sizeof(int));
  sent[count - 1] = count;
  CHECK_EQUAL(omp_target_memcpy(on_device, sent, count * sizeof(int), 0, 0, device, host), 0);
  CHECK_EQUAL(omp_target_memcpy(received, on_device, count * sizeof(int), 0, 0, host, device), 0);
  CHECK_EQUAL(received[count - 1], count);
  free(sent);
  free(received);
}

int main(void) {
  const int device = omp_get_default_device();
  CHECK(device < omp_get_num_devices());
  int* result = calloc(words, sizeof(int));
  int* on_device = omp_target_alloc(words * sizeof(int), device);
  stage = llvm_omp_target_alloc_host(sizeof *stage, device);
  *stage = not_started;

  pthread_t other;
  CHECK_EQUAL(pthread_create(&other, NULL, run_long_kernel, result), 0);
  while (__atomic_load_n(stage, __ATOMIC_SEQ_CST) != running) usleep(1000);
  usleep(100 * 1000);  // Gives the runtime every chance to queue the download.
  for (int count = 4; count <= words; count *= 32) copy_there_and_back(on_device, count);
  __atomic_store_n(stage, may_end, __ATOMIC_SEQ_CST);
  pthread_join(other, NULL);
  CHECK_EQUAL(result[words - 1], 7);
  return pass();
}
