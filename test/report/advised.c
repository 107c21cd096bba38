// For each rule of the report's advice, programs that should get it, and others that should not.
#include "test/programs/cases.h"

enum { KiB = 1024, repeats = 8, many = 100 };

static char* pageable(int size) { return calloc(size, 1); }

static char* pinned(int size) {
  return memset(omp_alloc(size, llvm_omp_target_host_mem_alloc), 0, size);
}

static void add_one(char* data, int size) {
#pragma omp target map(tofrom : data[0 : size])
  data[0] += ON_DEVICE;
}

static void add_often(char* data, int size, int times) {
  for (int i = 0; i < times; ++i) add_one(data, size);
}

static void map_in_a_loop(int size, int times) {
  char* data = pageable(size);
  add_often(data, size, times);
  CHECK_EQUAL(data[0], times);
}

CASE(maps_afresh) { map_in_a_loop(2 * KiB, repeats); }
CASE(maps_seldom) { map_in_a_loop(2 * KiB, repeats - 1); }

CASE(maps_little_but_once) {
  map_in_a_loop(8, repeats);
  map_in_a_loop(32 * KiB, 1);
}

CASE(keeps_resident) {
  char* data = pageable(2 * KiB);
#pragma omp target data map(tofrom : data[0 : 2 * KiB])
  add_often(data, 2 * KiB, repeats);
  CHECK_EQUAL(data[0], repeats);
}

CASE(enters_in_a_loop) {
  char* data = pageable(2 * KiB);
  for (int i = 0; i < repeats; ++i) {
#pragma omp target enter data map(to : data[0 : 2 * KiB])
    add_one(data, 2 * KiB);
#pragma omp target exit data map(from : data[0 : 2 * KiB])
  }
  CHECK_EQUAL(data[0], repeats);
}

CASE(fetches_in_a_loop) {
  char* data = pageable(2 * KiB);
  for (int i = 0; i < repeats; ++i) {
#pragma omp target data map(from : data[0 : 2 * KiB])
    add_one(data, 2 * KiB);
  }
}

CASE(allocates_in_a_loop) {
  char* data = pageable(2 * KiB);
  for (int i = 0; i < repeats; ++i) {
#pragma omp target data map(alloc : data[0 : 2 * KiB])
    add_one(data, 2 * KiB);
  }
  CHECK_EQUAL(data[0], 0);
}

static void add_without_a_clause(int is_resident) {
  char array[2 * KiB] = {0};
#pragma omp target data map(tofrom : array) if (is_resident)
  for (int i = 0; i < repeats; ++i) {
#pragma omp target
    array[0] += ON_DEVICE;
  }
  CHECK_EQUAL(array[0], repeats);
}

CASE(has_no_clause) { add_without_a_clause(0); }
CASE(needs_no_clause) { add_without_a_clause(1); }

// With `always`, resident data is copied each time.
static void copy_each_time(char* data, int size) {
#pragma omp target data map(alloc : data[0 : size])
  for (int i = 0; i < repeats; ++i) {
#pragma omp target map(always, tofrom : data[0 : size])
    data[0] += ON_DEVICE;
  }
  CHECK_EQUAL(data[0], repeats);
}

CASE(copies_pageable) { copy_each_time(pageable(128 * KiB), 128 * KiB); }
CASE(copies_pinned) { copy_each_time(pinned(128 * KiB), 128 * KiB); }
CASE(copies_much_pageable) { copy_each_time(pageable(1025 * KiB), 1025 * KiB); }
CASE(copies_much_pinned) { copy_each_time(pinned(1025 * KiB), 1025 * KiB); }

CASE(copies_small_pinned_pieces) {
  char *a = pinned(60 * KiB), *b = pinned(60 * KiB), *c = pinned(60 * KiB);
#pragma omp target data map(alloc : a[0 : 60 * KiB], b[0 : 60 * KiB], c[0 : 60 * KiB])
  for (int i = 0; i < repeats; ++i) {
#pragma omp target update to(a[0 : 60 * KiB], b[0 : 60 * KiB], c[0 : 60 * KiB])
  }
}

static void update_in_pieces(int with_regions) {
  char* data = pageable(many);
#pragma omp target data map(from : data[0 : many])
  for (int i = 0; i < many; ++i) {
#pragma omp target update to(data[i : 1])
    if (with_regions || i == 0) add_one(data, many);
  }
  CHECK_EQUAL(data[0], with_regions ? many : 1);
}

CASE(updates_between_regions) { update_in_pieces(1); }
CASE(updates_alone) { update_in_pieces(0); }

CASE(lets_the_region_carry) {
  char value = 0;
#pragma omp target data map(alloc : value)
  for (int i = 0; i < many; ++i) {
#pragma omp target map(always, tofrom : value)
    value += ON_DEVICE;
  }
  CHECK_EQUAL(value, many);
}

static void copy_by_routine(int size, int times, int from_device) {
  char* block = omp_target_alloc(size, 0);
  char* source = from_device ? omp_target_alloc(size, 1) : pageable(size);
  for (int i = 0; i < times; ++i) {
    const int source_device = from_device ? 1 : omp_get_initial_device();
    CHECK(omp_target_memcpy(block, source, size, 0, 0, 0, source_device) == 0);
  }
}

CASE(memcpy_of_little) {
  copy_by_routine(8, many, 0);
  map_in_a_loop(8, many);
}

CASE(memcpy_of_more) { copy_by_routine(8 * KiB, many, 0); }
CASE(memcpy_of_pageable) { copy_by_routine(128 * KiB, repeats, 0); }
CASE(memcpy_between_devices) { copy_by_routine(128 * KiB, repeats, 1); }
