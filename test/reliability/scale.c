// Much of one thing at a time: the variable SIZE says how much. Each case checks its answers, and
// prints as JSON what the process has gained since it warmed up.
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include "test/programs/cases.h"

struct Footprint {
  long heap_bytes, resident_bytes, descriptors;
};

// A simulated driver opens a file of its own when it first poisons a large block.
static long count_descriptors(void) {
  long count = 0;
  DIR* folder = opendir("/proc/self/fd");
  for (const struct dirent* row; (row = readdir(folder)) != NULL;) {
    char target[64] = "";
    (void)!readlinkat(dirfd(folder), row->d_name, target, sizeof target - 1);
    count += strstr(target, "baton-sim-") == NULL;
  }
  closedir(folder);
  return count;
}

static struct Footprint footprint(void) {
  struct Footprint now = {0};
  FILE* pages = fopen("/proc/self/statm", "r");
  CHECK(fscanf(pages, "%*d %ld", &now.resident_bytes) == 1);
  fclose(pages);
  now.resident_bytes *= getpagesize();
  now.descriptors = count_descriptors();
  const struct mallinfo2 heap = mallinfo2();
  now.heap_bytes = heap.uordblks + heap.hblkhd;
  return now;
}

static void measure(void (*work)(long), long warm_up) {
  work(warm_up);
  const struct Footprint before = footprint();
  work(atol(getenv("SIZE")));
  const struct Footprint after = footprint();
  printf("{\"heap_bytes\": %ld, \"resident_bytes\": %ld, \"descriptors\": %ld}\n",
         after.heap_bytes - before.heap_bytes, after.resident_bytes - before.resident_bytes,
         after.descriptors - before.descriptors);
}

static void increment(long* value) {
#pragma omp target map(tofrom : value[0 : 1])
#pragma omp atomic
  *value += ON_DEVICE;
}

// In turn on new data, on resident data, and inside a data construct.
static void run_regions(long count) {
  long fresh = 0, resident = 0;
#pragma omp target data map(tofrom : resident)
  for (long i = 0; i < count; ++i) {
    if (i % 3 == 2) {
#pragma omp target data map(tofrom : fresh)
      increment(&fresh);
    } else {
      increment(i % 3 ? &resident : &fresh);
    }
  }
  CHECK_EQUAL(fresh + resident, count);
}

CASE(regions) { measure(run_regions, 6); }

static void run_threads(long regions_each) {
  enum { threads = 64 };
  long shared = 0;
#pragma omp parallel num_threads(threads)
  {
    CHECK_EQUAL(omp_get_num_threads(), threads);
    run_regions(regions_each);
    for (long i = 0; i < regions_each; i += 3) increment(&shared);
  }
  CHECK_EQUAL(shared, threads * ((regions_each + 2) / 3));
}

CASE(threads) { measure(run_threads, 3); }

// All are mapped at once, in a scattered order.
static void run_mappings(long count) {
  long* values = malloc(count * sizeof *values);
  for (long i = 0; i < count; ++i) {
    const long scattered = i * 7919 % count;
    values[scattered] = scattered;
#pragma omp target enter data map(to : values[scattered : 1])
    values[scattered] = -1;
  }
  for (long i = 0; i < count; i += 100) increment(&values[i]);
  for (long i = 0; i < count; ++i) {
#pragma omp target exit data map(from : values[i : 1])
    CHECK_EQUAL(values[i], i + (i % 100 == 0));
  }
  free(values);
}

CASE(mappings) { measure(run_mappings, 3); }

// A task holds all the regions back until the last has been issued.
static void run_nowait(long count) {
  long* values = calloc(count, sizeof *values);
  int gate = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : gate)
    while (!__atomic_load_n(&gate, __ATOMIC_SEQ_CST)) usleep(1000);
    for (long i = 0; i < count; ++i) {
#pragma omp target map(tofrom : values[i : 1]) depend(in : gate) nowait
      values[i] += i + ON_DEVICE;
    }
    __atomic_store_n(&gate, 1, __ATOMIC_SEQ_CST);
#pragma omp taskwait
  }
  for (long i = 0; i < count; ++i) CHECK_EQUAL(values[i], i + 1);
  free(values);
}

CASE(nowait) { measure(run_nowait, 8); }

static void run_reopening(long count) {
  for (long i = 0; i < count; ++i) {
    void* library = dlopen("libcounter.so", RTLD_NOW);
    CHECK(library != NULL);
    CHECK_EQUAL(((int (*)(int))dlsym(library, "add_to_library_count"))(1), 101);
    dlclose(library);
  }
}

CASE(reopening) { measure(run_reopening, 3); }
