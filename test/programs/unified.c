// requires unified_shared_memory: devices use host memory as it is.
// needs: cases env=HSA_XNACK=1
#include "test/programs/cases.h"

#pragma omp requires unified_shared_memory

#pragma omp declare target
int global = 1;
#pragma omp end declare target

static void increment(int* address) {
#pragma omp target
  *address += ON_DEVICE;
}

CASE(unmapped_memory_is_shared) {
  int on_stack = 1, *on_heap = calloc(1 << 20, sizeof(int));
  increment(&on_stack);
  increment(&on_heap[(1 << 20) - 1]);
  CHECK(on_stack == 2 && on_heap[(1 << 20) - 1] == 1);
  free(on_heap);
}

CASE(pointers_need_no_attachment) {
  struct Node {
    int value;
    struct Node* next;
  } last = {3, NULL}, middle = {2, &last}, first = {1, &middle};
#pragma omp target map(tofrom : first)
  for (struct Node* node = &first; node != NULL; node = node->next) node->value += 10 * ON_DEVICE;
  CHECK(first.value == 11 && middle.value == 12 && last.value == 13 && first.next == &middle);
}

CASE(maps_make_no_copy) {
  int a[4] = {1};
  int* pointer = a;
#pragma omp target data map(to : a) use_device_ptr(pointer)
  {
    CHECK(pointer == a);
    a[0] = 5;
    increment(a);
#pragma omp target update from(a)
    CHECK_EQUAL(a[0], 6);
  }
}

CASE(close_makes_a_copy) {
  int a[4] = {1};
#pragma omp target data map(close, tofrom : a)
  {
    a[0] = 5;
    increment(a);
    CHECK_EQUAL(a[0], 5);
  }
  CHECK_EQUAL(a[0], 2);
}

struct List {
  int count, *items;
};
#pragma omp declare mapper(part : struct List list) map(list) \
    map(close, tofrom : list.items[ : list.count])

CASE(close_on_part_of_a_struct_loses_no_write) {
  int data[2] = {0};
  struct Node {
    int first, gap[20], last;
    int* data;
    struct Node* next;
  } tail = {.data = data}, head = {.data = data, .next = &tail};
#pragma omp target map(close, tofrom : head.first, head.last)
  head.first = head.last = ON_DEVICE;
#pragma omp target map(tofrom : head.first) map(close, tofrom : head.last)
  head.last += head.first++;
  CHECK(head.first == 2 && head.last == 2);

#pragma omp target map(close, tofrom : head.data[ : 2])
  head.data[0] += ON_DEVICE;
#pragma omp target map(close, tofrom : head.next->data[ : 2])
  head.next->data[1] += ON_DEVICE;
  CHECK(data[0] == 1 && data[1] == 1);

  struct List list = {2, data};
#pragma omp target map(mapper(part), tofrom : list)
  list.items[1] -= ON_DEVICE;
  CHECK_EQUAL(data[1]++, 0);

  // From clang 22 a data construct does not show that the pointer is a member.
  if (__clang_major__ >= 22) return;
#pragma omp target data map(close, tofrom : head.next->data[ : 2])
#pragma omp target
  head.next->data[1] += ON_DEVICE;
  CHECK_EQUAL(data[1], 2);
}

CASE(globals_are_shared) {
  global = 10;
#pragma omp target
  global += ON_DEVICE;
  CHECK_EQUAL(global, 11);
}
