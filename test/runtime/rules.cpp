// Corners of OpenMP's rules, which rules_test.cpp runs on every plugin.
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "test/programs/cases.h"

CASE(num_teams_outranks_its_variable) {
  int with_clause = 0, without = 0;
#pragma omp target teams num_teams(6) map(from : with_clause)
  if (omp_get_team_num() == 0) with_clause = omp_get_num_teams() * ON_DEVICE;
#pragma omp target teams map(from : without)
  if (omp_get_team_num() == 0) without = omp_get_num_teams() * ON_DEVICE;
  CHECK_EQUAL(with_clause, 6);
  CHECK(without == 1 || without == 2);
}

CASE(a_held_association_stays) {
  const int device = omp_get_default_device();
  int value = 5;
  CHECK_EQUAL(omp_target_associate_ptr(&value, omp_target_alloc(sizeof value, device), sizeof value,
                                       0, device),
              0);
#pragma omp target data map(ompx_hold, alloc : value)
  {
#pragma omp target data map(ompx_hold, alloc : value)
    CHECK(omp_target_disassociate_ptr(&value, device) != 0);
#pragma omp target exit data map(delete : value)
    CHECK(omp_target_disassociate_ptr(&value, device) != 0);
#pragma omp target map(always, tofrom : value)
    value += ON_DEVICE;
  }
  CHECK(value == 6 && omp_target_is_present(&value, device));
  CHECK_EQUAL(omp_target_disassociate_ptr(&value, device), 0);
  CHECK(!omp_target_is_present(&value, device));
}

struct List {
  int count;
  int* items;
};
#pragma omp declare mapper(resident : List list) map(present, to : list, list.items[ : list.count])
#pragma omp declare mapper(deep : List list) map(list, list.items[ : list.count])

static void read_through_mapper(bool maps_items) {
  int items[3] = {1, 2, 3}, last = 0;
  List list = {3, items};
#pragma omp target enter data map(to : list)
#pragma omp target enter data map(to : list.items[ : 3]) if (maps_items)
#pragma omp target map(mapper(resident), to : list) map(from : last)
  last = list.items[2] * ON_DEVICE;
  CHECK_EQUAL(last, 3);
}

CASE(present_in_a_mapper_passes) { read_through_mapper(true); }
CASE(present_in_a_mapper_fails) { read_through_mapper(false); }

template <class Body>
static int call_on_device(Body body) {
  int result = 0;
#pragma omp target map(from : result)
  result = body() * ON_DEVICE;
  return result;
}

struct Scaler {
  int factor = 3;

  void check() {
    int offset = 100;
#pragma omp target data map(to : this[ : 1], offset)
    {
      factor = offset = -1;
      CHECK_EQUAL(call_on_device([this] { return factor * 7; }), 21);
      CHECK_EQUAL(call_on_device([&] { return offset + factor; }), 103);
    }
  }
};

CASE(a_lambda_reaches_the_mapped_this) { Scaler().check(); }

CASE(descriptors_are_closed) {
  CHECK_EQUAL(call_on_device([] { return 1; }), 1);
  for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
  const int own = open(getenv("OWN_FILE"), O_WRONLY | O_CREAT, 0600);
  void* library = dlopen(getenv("LIBRARY"), RTLD_NOW);
  CHECK(own >= 0 && library != nullptr);
  CHECK_EQUAL(reinterpret_cast<int (*)()>(dlsym(library, "run_library"))(), 0);
}

static long array[16];
static std::atomic<bool> is_over;

static void* map_and_unmap(void*) {
  while (!is_over) {
#pragma omp target enter data map(alloc : array)
    usleep(10);
#pragma omp target exit data map(release : array)
  }
  return nullptr;
}

CASE(a_pointer_and_its_array_agree_while_others_unmap) {
  pthread_t thread;
  CHECK_EQUAL(pthread_create(&thread, nullptr, map_and_unmap, nullptr), 0);
  long* pointer = array;
  const long rounds = plugin_is("host") ? 400000 : 300;
  for (long round = 1; round <= rounds; ++round) {
    long private_round[2] = {round};  // A private array sends the region through the table's lock.
#pragma omp target firstprivate(private_round) map(always, tofrom : array)
    {
      pointer[0] = private_round[0];
      array[1] = private_round[0] * ON_DEVICE;
    }
    CHECK(array[0] == round && array[1] == round);
  }
  is_over = true;
  pthread_join(thread, nullptr);
}

template <std::size_t alignment>
static void expect_aligned_on_device() {
  struct alignas(alignment) Block {
    char bytes[alignment];
  };
  static Block mapped[3], resident, copied;
  char odd[300] = {};
  for (int i = 0; i < 3; ++i) {
    std::uintptr_t addresses[3] = {1, 1, 1};
#pragma omp target data map(to : odd[ : 7], resident)
#pragma omp target map(to : odd[100 : 200], mapped[i : 1]) firstprivate(copied) \
    map(from : addresses) map(alloc : resident)
    if (ON_DEVICE) {
      addresses[0] = reinterpret_cast<std::uintptr_t>(&mapped[i]);
      addresses[1] = reinterpret_cast<std::uintptr_t>(&resident);
      addresses[2] = copied.bytes[i];
    }
    for (const std::uintptr_t address : addresses) CHECK_EQUAL(address % alignment, 0);
  }
}

static void expect_members_aligned_on_device() {
  static struct Page {
    alignas(4096) int first;
    alignas(1024) int middle[4];
    int last;
  } pages[4];
  for (Page& page : pages) {
    Page* pointer = &page;
    std::uintptr_t whole = 1;
#pragma omp target map(to : pointer->last) map(from : whole)
    whole = reinterpret_cast<std::uintptr_t>(pointer) + 1 - ON_DEVICE;
    CHECK_EQUAL(whole % 4096, 0);
#pragma omp target enter data map(to : pointer->middle)
    CHECK_EQUAL(reinterpret_cast<std::uintptr_t>(omp_get_mapped_ptr(page.middle, 0)) % 1024, 0);
  }
}

CASE(storage_is_aligned_like_its_original) {
  expect_members_aligned_on_device();
  expect_aligned_on_device<512>();
  expect_aligned_on_device<4096>();
}

static const int primes[4] = {2, 3, 5, 7};
static const char* const words[2] = {"relocated", "constants"};

CASE(constants_are_not_copied_back) {
  volatile int position = 2;
  int index = position, found = 0;
#pragma omp target map(from : found)
  found = primes[index] * ON_DEVICE;
  CHECK_EQUAL(found, 5);
#pragma omp target enter data map(to : words)
#pragma omp target update from(words)
#pragma omp target exit data map(from : words)
  CHECK_EQUAL(words[1][0], 'c');
}

static int third_of(const int (&table)[4]) {
  int found = 0;
#pragma omp target map(from : found)
  found = table[2] * ON_DEVICE;
  return found;
}

CASE(constants_of_a_later_library_are_not_copied_back) {
  const int own[4] = {1, 2, 3, 4};
  CHECK_EQUAL(third_of(own), 3);
  const void* table = dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), "late_primes");
  CHECK_EQUAL(third_of(*static_cast<const int(*)[4]>(table)), 5);
}

CASE(a_pointer_finds_its_section_beyond_other_entries) {
  int all[110] = {}, found = 0;
  int *whole = all, *first = all + 20, *second = all + 50;
  whole[100] = 7;
#pragma omp target data map(to : whole[100 : 10], first[ : 10], second[ : 10])
  {
    whole[100] = -1;
#pragma omp target map(from : found)
    found = whole[100] * ON_DEVICE;
  }
  CHECK_EQUAL(found, 7);
}

static std::size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

CASE(unmapping_gives_the_heap_back) {
  constexpr int count = 100000;
  static List lists[count];
  static int items[count];
  for (int i = 0; i < count; ++i) lists[i] = {1, &items[i]};
#pragma omp target data map(to : lists[ : 1])
  CHECK(omp_target_is_present(lists, 0));
  const std::size_t before = heap_bytes();
#pragma omp target enter data map(to : lists)
  for (int i = count - 1; i >= 0; --i) {
#pragma omp target enter data map(to : lists[i].items[ : 1])
  }
  CHECK(heap_bytes() > before + 50 * count);
#pragma omp target exit data map(mapper(deep), delete : lists[ : count])
  CHECK(!omp_target_is_present(&items[count / 2], 0));
  CHECK(heap_bytes() < before + (std::size_t{4} << 20));
}
