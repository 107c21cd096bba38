// Corners of OpenMP's rules for mappers, teams, associations, alignment and lambdas.
#include <stdint.h>

#include "test/programs/cases.h"
#include "test/programs/device_access.h"

#define DEVICE omp_get_default_device()

// Modifiers and mappers.

struct List {
  int count;
  int* items;
};
#pragma omp declare mapper(deep : List list) map(list, list.items[ : list.count])
#pragma omp declare mapper(fresh : List list) map(list) map(always, tofrom : list.items[ : 1])
#pragma omp declare mapper(near : List list) map(close, tofrom : list, list.items[ : list.count])
#pragma omp declare mapper(held : List list) map(list) map(ompx_hold, tofrom : list.items[ : 2])
#pragma omp declare mapper(resident : List list) map(present, tofrom : list, list.items[ : 2])
#pragma omp declare mapper(scratch : List list) map(to : list) map(alloc : list.items[ : 2])

CASE(always_in_a_mapper_copies_only_its_item) {
  int items[2] = {1, 2};
  List list = {2, items};
#pragma omp target data map(mapper(deep), to : list)
  {
    list.count = -1, items[0] = 10, items[1] = 20;
#pragma omp target data map(mapper(fresh), tofrom : list)
    CHECK(add_on_device(&items[0], 1) == 11 && add_on_device(&items[1], 1) == 3);
    CHECK(items[0] == 11 && items[1] == 20 && device_value(&list.count) == 2);
#pragma omp target data map(mapper(fresh), alloc : list)
    add_on_device(&items[0], 1);
    CHECK_EQUAL(items[0], 11);
    list.count = 2;
  }
  CHECK(list.items == items && !is_mapped(&list) && !is_mapped(items));
}

CASE(always_on_a_clause_reaches_a_mappers_items) {
  int items[2][2] = {{1, 2}, {3, 4}};
  List lists[2] = {{2, items[0]}, {2, items[1]}};
#pragma omp target data map(mapper(deep), alloc : lists[ : 2])
  {
#pragma omp target data map(always, mapper(deep), tofrom : lists[ : 2])
    CHECK(add_on_device(&items[1][1], 10) == 14 && device_value(&lists[1].count) == 2);
    CHECK(items[1][1] == 14 && lists[1].items == items[1]);
  }
  CHECK(!is_mapped(lists) && !is_mapped(items[1]));
}

CASE(close_in_a_mapper_maps_as_usual) {
  int items[2] = {1, 2};
  List list = {2, items};
#pragma omp target data map(mapper(near), tofrom : list)
  CHECK(add_on_device(&items[1], 1) == 3 && items[1] == 2);
  CHECK(items[1] == 3 && list.items == items && !is_mapped(&list) && !is_mapped(items));
}

CASE(hold_in_a_mapper_outlives_delete) {
  int items[2] = {1, 2};
  List list = {2, items};
#pragma omp target data map(mapper(held), tofrom : list)
  {
#pragma omp target exit data map(delete : items)
    CHECK_EQUAL(add_on_device(&items[1], 1), 3);
  }
  CHECK(items[1] == 3 && !is_mapped(&list) && !is_mapped(items));
}

CASE(hold_on_a_clause_reaches_a_mappers_items) {
  int items[2] = {1, 2};
  List list = {2, items};
#pragma omp target data map(ompx_hold, mapper(deep), tofrom : list)
  {
#pragma omp target exit data map(mapper(deep), delete : list)
    CHECK(add_on_device(&items[1], 1) == 3 && device_value(&list.count) == 2);
  }
  CHECK(items[1] == 3 && list.items == items && !is_mapped(&list) && !is_mapped(items));
}

CASE(an_update_leaves_out_what_a_mapper_only_allocates) {
  int items[2] = {1, 2};
  List list = {2, items};
#pragma omp target data map(mapper(deep), to : list)
  {
    list.count = 1, items[1] = 20;
#pragma omp target update to(mapper(scratch) : list)
    CHECK(device_value(&list.count) == 1 && device_value(&items[1]) == 2);
    list.count = 2;
  }
}

CASE(an_update_with_present_follows_a_mapper) {
  int items[2] = {1, 2};
  List list = {2, items};
#pragma omp target data map(mapper(deep), to : list)
  {
    items[1] = 20;
#pragma omp target update to(present, mapper(deep) : list)
    CHECK_EQUAL(add_on_device(&items[1], 1), 21);
#pragma omp target update from(mapper(resident) : list)
    CHECK(items[1] == 21 && list.items == items);
  }
}

CASE_FAILS(an_update_with_present_and_a_mapper_fails, "`present`") {
  int items[2];
  List list = {2, items};
#pragma omp target update to(present, mapper(deep) : list)
}

CASE_FAILS(present_in_a_mapper_fails_on_update, "`present`") {
  int items[2];
  List list = {0, items};
#pragma omp target enter data map(to : list)
#pragma omp target update from(mapper(resident) : list)
}

CASE_FAILS(present_in_a_mapper_fails_on_exit, "`present`") {
  int items[2];
  List list = {0, items};
#pragma omp target enter data map(to : list)
#pragma omp target exit data map(mapper(resident), from : list)
}

CASE_FAILS(present_on_a_clause_with_a_mapper_fails, "`present`") {
  int items[2];
  List list = {2, items};
#pragma omp target enter data map(present, mapper(deep), to : list)
}

// Teams and threads. On a CPU, libomp otherwise allows a league no more threads than it has cores.

#define WIDE "KMP_TEAMS_THREAD_LIMIT=512 "

struct Shape {
  int teams, threads, thread_limit;
};

static Shape loop_with_clauses(int teams, int threads) {
  Shape shape = {};
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(threads) map(shape)
  for (int i = 0; i < 1000; ++i)
    if (i == 0)
      shape = {omp_get_num_teams() * ON_DEVICE, omp_get_num_threads(), omp_get_thread_limit()};
  return shape;
}

CASE_WITH(num_teams_on_a_loop_outranks_its_variable,
          WIDE "OMP_NUM_TEAMS=2;" WIDE "OMP_NUM_TEAMS=9") {
  CHECK_EQUAL(loop_with_clauses(5, 2).teams, 5);
}

CASE_WITH(thread_limit_below_its_variable, WIDE "OMP_TEAMS_THREAD_LIMIT=64 OMP_NUM_THREADS=64") {
  const Shape shape = loop_with_clauses(2, 4);
  CHECK(shape.teams == 2 && shape.threads <= 4 && shape.thread_limit <= 4);
}

CASE_WITH(clauses_outrank_the_hosts_routines, WIDE "OMP_NUM_THREADS=64") {
  omp_set_num_teams(2);
  omp_set_teams_thread_limit(2);
  const Shape shape = loop_with_clauses(3, 8);
  CHECK(shape.teams == 3 && shape.threads == 8);
}

CASE_WITH(thread_limit_on_target_bounds_a_parallel_region, "OMP_NUM_THREADS=8") {
  if (plugin_is("cuda")) skip("a twin forks its threads whatever the launch's shape");
  int threads = 0;
#pragma omp target thread_limit(3) map(threads)
#pragma omp parallel
  if (omp_get_thread_num() == 0) threads = omp_get_num_threads() * ON_DEVICE;
  CHECK(threads >= 1 && threads <= 3);
}

// Associations.

static int* device_ints(int first, int second) {
  const int values[2] = {first, second};
  int* storage = static_cast<int*>(omp_target_alloc(sizeof values, DEVICE));
  CHECK_EQUAL(
      omp_target_memcpy(storage, values, sizeof values, 0, 0, DEVICE, omp_get_initial_device()), 0);
  return storage;
}

static bool associates(const void* host, const void* storage, size_t size) {
  return omp_target_associate_ptr(host, storage, size, 0, DEVICE) == 0;
}

static bool disassociates(const void* host) {
  return omp_target_disassociate_ptr(host, DEVICE) == 0;
}

CASE(a_repeated_region_follows_a_new_association) {
  int value = 0;
  for (int round = 1; round <= 3; ++round) {
    CHECK(associates(&value, device_ints(100 * round, 0), sizeof value));
    for (int i = 1; i <= 20; ++i) {
      int seen = 0;
#pragma omp target map(tofrom : value) map(from : seen)
      seen = value += ON_DEVICE;
      CHECK(seen == 100 * round + i && value == 0);
    }
    CHECK(disassociates(&value));
  }
}

CASE(only_an_associations_start_disassociates_it_and_only_once) {
  int values[2];
  CHECK(associates(values, device_ints(1, 2), sizeof values));
  CHECK(!disassociates(&values[1]) && omp_target_disassociate_ptr(values, DEVICE + 1) != 0);
  CHECK_EQUAL(device_value(&values[1]), 2);
  CHECK(disassociates(values) && !disassociates(values));
}

CASE(disassociating_drops_the_references_of_data_constructs) {
  int value = 7;
  CHECK(associates(&value, device_ints(1, 2), sizeof value));
#pragma omp target enter data map(to : value)
#pragma omp target data map(tofrom : value)
  CHECK(device_value(&value) == 1 && disassociates(&value) && !is_mapped(&value));
#pragma omp target data map(to : value)
  CHECK_EQUAL(device_value(&value), 7);
  CHECK(!is_mapped(&value));
}

CASE(associations_may_touch_and_share_storage_but_not_overlap) {
  int values[4] = {0, 0, 0, 4};
  int* storage = device_ints(1, 2);
  CHECK(associates(&values[1], storage, sizeof(int)) &&
        associates(&values[2], storage, sizeof(int)));
  CHECK(add_on_device(&values[1], 10) == 11 && device_value(&values[2]) == 11);
  CHECK(!associates(&values[0], storage, 2 * sizeof(int)) && !is_mapped(&values[0]));
#pragma omp target data map(to : values[3 : 1])
  CHECK(!associates(&values[3], storage, sizeof(int)) && device_value(&values[3]) == 4);
}

#pragma omp declare target
int declared = 5;
#pragma omp end declare target

CASE(a_declared_variable_is_no_association) {
  CHECK(!disassociates(&declared) && !associates(&declared, device_ints(1, 2), sizeof declared));
  CHECK_EQUAL(device_value(&declared), 5);
}

struct Holder {
  int* items;
};

CASE(an_attachment_ends_with_its_association) {
  int items[1] = {3};
  Holder holder = {items};
  int* storage = device_ints(0, 0);
  CHECK(associates(&holder, storage, sizeof holder));
#pragma omp target enter data map(to : holder.items[ : 1])
  CHECK(add_at_device_address(&storage[0], 0) == (int)(uintptr_t)omp_get_mapped_ptr(items, DEVICE));
  CHECK(disassociates(&holder) && associates(&holder, device_ints(0, 0), sizeof holder));
#pragma omp target update from(holder)
  CHECK(holder.items == nullptr);
}

// Alignment. Addresses are checked on the host, since a compiler takes them to be aligned.

struct alignas(4096) Page {
  int first;
  alignas(1024) int middle[4];
  int last;
};

// Other data is mapped in between, so that storage cannot stay aligned by luck.
static void at_several_offsets(void (*use)()) {
  static char fillers[4][300];
  for (auto& filler : fillers) {
#pragma omp target enter data map(alloc : filler)
    use();
  }
}

static void check_aligned(uintptr_t address, size_t alignment) {
  CHECK(address != 0);
  CHECK_EQUAL(address % alignment, 0);
}

static void check_mapped_aligned(const Page& page) {
  check_aligned((uintptr_t)omp_get_mapped_ptr(&page, DEVICE), alignof(Page));
  CHECK_EQUAL(device_value(&page.last), 0);
}

Page linked_page, declared_page;
#pragma omp declare target link(linked_page)
#pragma omp declare target to(declared_page)

CASE(a_linked_variable_is_aligned) {
  at_several_offsets([] {
#pragma omp target data map(to : linked_page)
    check_mapped_aligned(linked_page);
    uintptr_t address = 0;
#pragma omp target map(to : linked_page) map(from : address)
    address = (uintptr_t)&linked_page * ON_DEVICE;
    check_aligned(address, alignof(Page));
  });
}

CASE(a_declared_variable_is_aligned) { check_mapped_aligned(declared_page); }

CASE(a_regions_members_are_aligned) {
  at_several_offsets([] {
    Page page = {};
    uintptr_t address = 0;
#pragma omp target map(to : page.middle, page.last) map(from : address)
    address = (uintptr_t)page.middle * ON_DEVICE;
    check_aligned(address, 1024);
  });
}

CASE(an_entered_small_variable_is_aligned) {
  at_several_offsets([] {
    alignas(2048) int value = 6;
#pragma omp target data map(to : value)
    {
      check_aligned((uintptr_t)omp_get_mapped_ptr(&value, DEVICE), 2048);
      CHECK_EQUAL(device_value(&value), 6);
    }
  });
}

struct Book {
  int count;
  Page* pages;
};
#pragma omp declare mapper(Book book) map(book, book.pages[1 : book.count])

CASE(a_mappers_items_are_aligned) {
  static Page pages[3][3];
  Book books[3] = {{1, pages[0]}, {2, pages[1]}, {1, pages[2]}};
#pragma omp target data map(to : books[ : 3])
  for (const Book& book : books) check_mapped_aligned(book.pages[1]);
}

CASE(an_allocation_is_aligned_as_a_vendors_is) {
  for (int i = 0; i < 4; ++i) {
    int* storage = device_ints(i, 0);
    check_aligned((uintptr_t)storage, 256);
    CHECK_EQUAL(add_at_device_address(storage, 0), i);
  }
}

// Lambdas. What is mapped is then changed on the host, so that reading it there gives a wrong
// answer.

template <class Body>
static int call_on_device(Body body) {
  int result = 0;
#pragma omp target map(from : result)
  result = body() * ON_DEVICE;
  return result;
}

struct Scaler {
  int factor = 3;

  auto by_copy() const {
    return [*this] { return factor * 7; };
  }
  auto by_pointer() {
    return [this] { return ++factor; };
  }
  auto offloading_copy() const {
    return [*this] {
      int result = 0;
#pragma omp target map(from : result)
      result = factor * ON_DEVICE;
      return result;
    };
  }
};

CASE(a_lambda_takes_its_copy_of_this_along) {
  Scaler scaler;
#pragma omp target data map(to : scaler)
  {
    scaler.factor = 5;
    const auto body = scaler.by_copy();
    scaler.factor = -1;
    CHECK_EQUAL(call_on_device(body), 35);
  }
}

CASE(a_region_in_a_lambda_uses_its_copy_of_this) {
  Scaler scaler;
  const auto body = scaler.offloading_copy();
  scaler.factor = -1;
  CHECK_EQUAL(body(), 3);
}

CASE(a_repeated_lambda_follows_this_from_object_to_object) {
  Scaler scalers[3] = {{10}, {20}, {30}};
#pragma omp target data map(tofrom : scalers)
  for (int i = 0; i < 24; ++i) {
    scalers[i % 3].factor = -1;
    CHECK_EQUAL(call_on_device(scalers[i % 3].by_pointer()), 10 * (i % 3 + 1) + i / 3 + 1);
  }
  CHECK_EQUAL(scalers[2].factor, 38);
}

CASE(a_lambdas_references_reach_into_mapped_data) {
  int values[4] = {1, 2, 3, 4};
  Scaler scaler;
  int &element = values[2], &member = scaler.factor;
#pragma omp target data map(tofrom : values, scaler)
  {
    element = member = -1;
    CHECK_EQUAL(call_on_device([&] { return element += member + values[3]; }), 10);
  }
  CHECK_EQUAL(values[2], 10);
}

CASE(an_entered_lambda_reaches_mapped_data) {
  int value = 4, result = 0;
  auto body = [&value] { return value; };
#pragma omp target data map(to : value, body)
  {
    value = -1;
#pragma omp target map(to : value) map(from : result)
    result = body() * ON_DEVICE;
  }
  CHECK(result == 4 && body() == -1);
}

CASE(a_deferred_lambda_reaches_mapped_data) {
  Scaler scaler;
  int result = 0;
  auto body = scaler.by_pointer();
#pragma omp target data map(to : scaler)
  {
    scaler.factor = -1;
#pragma omp target map(from : result) nowait
    result = body() * ON_DEVICE;
#pragma omp taskwait
  }
  CHECK_EQUAL(result, 4);
}

CASE(a_firstprivate_lambda_reaches_mapped_data) {
  Scaler scaler;
  int result = 0;
  auto body = scaler.by_pointer();
#pragma omp target data map(to : scaler)
  {
    scaler.factor = -1;
#pragma omp target firstprivate(body) map(from : result)
    result = body() * ON_DEVICE;
  }
  CHECK_EQUAL(result, 4);
}
