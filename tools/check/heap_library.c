// Preloaded by `baton check`. Passes each call of malloc and its kin on, and keeps a record of the
// live blocks, so that the checker can find the one around an address.
//
// A block of up to 2^n bytes is filed under its address divided by 2^n, so a search tries two
// buckets for each n. The table takes no lock and never grows: a block whose bucket is full goes
// unrecorded, and is then not checked.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum { LEAST_LEVEL = 6, FIRST_LARGE_LEVEL = 11, LEVELS = 44, BUCKETS = 1 << 17, SLOTS = 4 };
enum { EMPTY = 0, BEING_FILLED = 1 };
static const size_t from_kernel = (size_t)1 << 63;

struct Slot {
  _Atomic uintptr_t start;
  _Atomic size_t size;  // With from_kernel.
};

// Small blocks have a table of their own, so that they cannot crowd out the arrays.
static struct Slot tables[2][BUCKETS][SLOTS];
static _Atomic int running_kernels;

static struct Slot* bucket_of(int level, uintptr_t key) {
  return tables[level >= FIRST_LARGE_LEVEL][(key + level * (uintptr_t)0x9e3779b1) % BUCKETS];
}

static void* record(void* block, size_t size) {
  int level = LEAST_LEVEL;
  while (level < LEVELS && (size_t)1 << level < size) ++level;
  if (!block || level == LEVELS) return block;
  struct Slot* bucket = bucket_of(level, (uintptr_t)block >> level);
  for (struct Slot* slot = bucket; slot < bucket + SLOTS; ++slot) {
    uintptr_t expected = EMPTY;
    if (!atomic_compare_exchange_strong(&slot->start, &expected, BEING_FILLED)) continue;
    atomic_store_explicit(&slot->size, size | (running_kernels > 0 ? from_kernel : 0),
                          memory_order_release);
    atomic_store_explicit(&slot->start, (uintptr_t)block, memory_order_release);
    break;
  }
  return block;
}

static void forget(void* block) {
  for (int level = LEAST_LEVEL; block && level < LEVELS; ++level) {
    struct Slot* bucket = bucket_of(level, (uintptr_t)block >> level);
    for (struct Slot* slot = bucket; slot < bucket + SLOTS; ++slot) {
      if (slot->start != (uintptr_t)block) continue;
      atomic_store_explicit(&slot->start, EMPTY, memory_order_release);
      return;
    }
  }
}

// Returns 0 if no block is known there, 2 if it was allocated while a kernel ran, and otherwise 1.
EXPORT int baton_heap_find(uintptr_t address, uintptr_t* begin, size_t* size) {
  for (int level = LEAST_LEVEL; level < LEVELS; ++level) {
    for (uintptr_t back = 0; back < 2; ++back) {
      struct Slot* bucket = bucket_of(level, (address >> level) - back);
      for (struct Slot* slot = bucket; slot < bucket + SLOTS; ++slot) {
        const uintptr_t start = slot->start;
        const size_t bytes = slot->size;
        if (start <= BEING_FILLED || address - start >= (bytes & ~from_kernel) ||
            slot->start != start)
          continue;
        *begin = start;
        *size = bytes & ~from_kernel;
        return bytes & from_kernel ? 2 : 1;
      }
    }
  }
  return 0;
}

EXPORT void baton_heap_count_kernels(int change) { running_kernels += change; }

// Null while dlsym itself allocates, which older C libraries do. They cope with failure.
static void* next_function(void* _Atomic* cache, const char* name) {
  static __thread bool is_looking __attribute__((tls_model("initial-exec")));
  if (!*cache && !is_looking) {
    is_looking = true;
    *cache = dlsym(RTLD_NEXT, name);
    is_looking = false;
  }
  return *cache;
}

#define FIND_NEXT(name)        \
  static void* _Atomic cached; \
  __typeof__(name)* const next = (__typeof__(name)*)next_function(&cached, #name)

EXPORT void* malloc(size_t size) {
  FIND_NEXT(malloc);
  return next ? record(next(size), size) : NULL;
}

EXPORT void* calloc(size_t count, size_t size) {
  FIND_NEXT(calloc);
  return next ? record(next(count, size), count * size) : NULL;
}

EXPORT void* realloc(void* block, size_t size) {
  FIND_NEXT(realloc);
  forget(block);
  return next ? record(next(block, size), size) : NULL;
}

EXPORT void free(void* block) {
  FIND_NEXT(free);
  forget(block);
  if (next) next(block);
}

EXPORT void* aligned_alloc(size_t alignment, size_t size) {
  FIND_NEXT(aligned_alloc);
  return next ? record(next(alignment, size), size) : NULL;
}

EXPORT void* memalign(size_t alignment, size_t size) {
  FIND_NEXT(memalign);
  return next ? record(next(alignment, size), size) : NULL;
}

EXPORT int posix_memalign(void** block, size_t alignment, size_t size) {
  FIND_NEXT(posix_memalign);
  const int error = next ? next(block, alignment, size) : ENOMEM;
  if (error == 0) record(*block, size);
  return error;
}

// Whoever asks may go on to use more than was allocated.
EXPORT size_t malloc_usable_size(void* block) {
  FIND_NEXT(malloc_usable_size);
  forget(block);
  return next ? next(block) : 0;
}
