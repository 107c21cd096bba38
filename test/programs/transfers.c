// Copies move exactly the named bytes, whatever their size, alignment and stride.
// needs: cases
#include <sys/mman.h>
#include <sys/resource.h>

#include "test/programs/cases.h"
#include "test/programs/device_access.h"

enum { kib = 1 << 10, mib = 1 << 20, guard = 64, capacity = 4 * mib + 4 * guard };

// Bytes without a short period, so that a copy from the wrong offset shows.
static unsigned char* new_noise(unsigned seed) {
  unsigned long* words = malloc(capacity);
  for (size_t i = 0; i < capacity / sizeof *words; ++i) {
    words[i] = (i + seed * 1000003ul) * 0x9e3779b97f4a7c15ul;
  }
  return (unsigned char*)words;
}

static void for_every_size(void (*check)(size_t offset, size_t size)) {
  static const size_t sizes[] = {1,
                                 2,
                                 3,
                                 7,
                                 16,
                                 17,
                                 63,
                                 255,
                                 513,
                                 4 * kib,
                                 4 * kib + 1,
                                 32 * kib - 1,
                                 64 * kib,
                                 64 * kib + 5,
                                 256 * kib + 3,
                                 mib - 1,
                                 mib + 1,
                                 4 * mib};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) check(guard + i * 7 % 16, sizes[i]);
}

static unsigned char *buffer, *first_noise, *second_noise;

static void make_buffers(void) {
  buffer = malloc(capacity);
  first_noise = new_noise(1);
  second_noise = new_noise(2);
}

// The buffer holds `inside` in the section, and `outside` around it.
static void check_buffer(size_t offset, size_t size, const unsigned char* inside,
                         const unsigned char* outside) {
  const size_t end = offset + size;
  const int right = memcmp(buffer, outside, offset) == 0 &&
                    memcmp(buffer + offset, inside + offset, size) == 0 &&
                    memcmp(buffer + end, outside + end, guard) == 0;
  if (!right) fprintf(stderr, "wrong bytes for offset %zu and size %zu\n", offset, size);
  CHECK(right);
}

static void map_section(size_t offset, size_t size) {
  unsigned char* section = buffer + offset;
  memcpy(buffer, first_noise, offset + size + guard);
#pragma omp target map(tofrom : section[ : size])
  {
    section[0] += ON_DEVICE;
    section[size - 1] += 2;
  }
  section[0] -= 1;
  section[size - 1] -= 2;
  check_buffer(offset, size, first_noise, first_noise);
}

CASE(maps_of_every_size) {
  make_buffers();
  for_every_size(map_section);
}

static void update_section(size_t offset, size_t size) {
  const size_t whole = offset + size + guard;
  unsigned char* bytes = buffer;
  memcpy(bytes, first_noise, whole);
#pragma omp target enter data map(to : bytes[ : whole])
  memcpy(bytes, second_noise, whole);
#pragma omp target update to(bytes[offset : size])
  memcpy(bytes, first_noise, whole);
#pragma omp target update from(bytes[offset + 1 : size])
  CHECK_EQUAL(bytes[offset], first_noise[offset]);
  check_buffer(offset + 1, size - 1, second_noise, first_noise);
  CHECK_EQUAL(device_value((int*)bytes), *(int*)first_noise);
#pragma omp target exit data map(from : bytes[ : whole])
  check_buffer(offset, size, second_noise, first_noise);
}

CASE(updates_of_every_size) {
  make_buffers();
  for_every_size(update_section);
}

CASE(updates_at_every_alignment) {
  make_buffers();
  for (size_t shift = 0; shift < 17; ++shift) update_section(guard + shift, 50 - 3 * shift);
}

// Large neighbours share a page, so their page locks overlap.
CASE(mixed_sizes_in_one_region) {
  make_buffers();
  memcpy(buffer, first_noise, capacity);
  enum { large = mib + 100, medium = 100 * kib + 1 };
  unsigned char *a = buffer + guard + 1, *b = a + large, *c = b + large, *d = c + 3;
#pragma omp target map(tofrom : a[ : large], c[ : 3], d[ : medium]) map(to : b[ : large])
  {
    a[large - 1] += ON_DEVICE;
    c[0] += b[large - 1];
    d[medium - 1] += b[0];
    b[0] += 1;
  }
  a[large - 1] -= 1;
  c[0] -= b[large - 1];
  d[medium - 1] -= b[0];
  CHECK(memcmp(buffer, first_noise, capacity) == 0);
}

CASE(read_only_pages_and_reused_addresses) {
  int* pages = NULL;
  for (int round = 1; round <= 3; ++round) {
    pages = mmap(pages, 2 * mib, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    enum { count = 2 * mib / sizeof(int) };
    pages[count - 1] = round;
    if (round == 2) CHECK_EQUAL(mprotect(pages, 2 * mib, PROT_READ), 0);
#pragma omp target data map(to : pages[ : count])
    CHECK_EQUAL(device_value(&pages[count - 1]), round);
    munmap(pages, 2 * mib);
  }
}

static long peak_mib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / kib;
}

// About 470 MiB pass through, with under 3 MiB mapped at any time. The route does not matter
// here, and a simulator would take minutes to interpret the copy kernel for all of it.
CASE_WITH(pool_stays_bounded, "BATON_COPY=engine") {
  int* data = calloc(mib, sizeof(int));
  long warm = 0;
  for (int round = 0; round < 240; ++round) {
    const int count = (mib + round * 8200) / sizeof(int);
    data[count - 1] = round;
#pragma omp target enter data map(to : data[ : count])
    CHECK_EQUAL(device_value(&data[count - 1]), round);
#pragma omp target exit data map(delete : data[ : count])
    if (round == 10) warm = peak_mib();
    if (round == 20) CHECK(omp_target_alloc((size_t)1 << 60, omp_get_default_device()) == NULL);
  }
  CHECK(peak_mib() - warm < 256);
}

enum { planes = 4, rows = 6, columns = 10, cells = planes * rows * columns };
static int grid[planes][rows][columns];

typedef struct {
  int first, count, step;
} Stride;

static int selects(Stride stride, int index) {
  const int distance = index - stride.first;
  return distance >= 0 && distance % stride.step == 0 && distance / stride.step < stride.count;
}

static void fill_grid(int sign) {
  for (int i = 0; i < cells; ++i) (&grid[0][0][0])[i] = sign * (i + 1);
}

// The selected cells are positive, and all others negative.
static void check_grid(Stride plane, Stride row, Stride column) {
  for (int i = 0; i < cells; ++i) {
    const int p = i / (rows * columns), r = i / columns % rows, c = i % columns;
    const int selected = selects(plane, p) && selects(row, r) && selects(column, c);
    CHECK_EQUAL(grid[p][r][c], selected ? i + 1 : -i - 1);
  }
}

static void begin_update(int device_sign) {
  fill_grid(device_sign);
#pragma omp target enter data map(to : grid)
  CHECK_EQUAL(device_value(&grid[0][0][1]), 2 * device_sign);
  fill_grid(-device_sign);
}

static void end_update(int copy_back) {
#pragma omp target update from(grid) if (copy_back)
#pragma omp target exit data map(delete : grid)
}

#define PRAGMA(text) _Pragma(#text)
#define SECTION(first, count, step) [first:count:step]
#define STRIDE(first, count, step) ((Stride){first, count, step})

// Updates in each direction. A macro, since clang takes a section for contiguous unless constants
// prove otherwise.
#define UPDATE_STRIDED(p, r, c)                                      \
  begin_update(-1);                                                  \
  PRAGMA(omp target update to(grid SECTION p SECTION r SECTION c))   \
  end_update(1);                                                     \
  check_grid(STRIDE p, STRIDE r, STRIDE c);                          \
  begin_update(1);                                                   \
  PRAGMA(omp target update from(grid SECTION p SECTION r SECTION c)) \
  end_update(0);                                                     \
  check_grid(STRIDE p, STRIDE r, STRIDE c)

CASE(update_of_an_inner_block) {
  UPDATE_STRIDED((1, 2, 1), (1, 3, 1), (2, 5, 1));
  UPDATE_STRIDED((0, planes, 1), (5, 1, 1), (9, 1, 1));
  UPDATE_STRIDED((2, 2, 1), (1, 2, 1), (0, columns, 1));
}

CASE(update_with_steps) {
  UPDATE_STRIDED((0, 2, 2), (0, 3, 2), (0, 4, 3));
  UPDATE_STRIDED((0, 2, 3), (2, 2, 1), (0, columns, 1));
}

// Only the innermost dimension may have both: clang's descriptor is ambiguous for the others.
CASE(update_with_an_offset_and_a_step) {
  UPDATE_STRIDED((1, 2, 1), (0, 2, 3), (1, 3, 2));
  UPDATE_STRIDED((0, 2, 2), (1, 4, 1), (3, 2, 5));
}

// Before clang 23, the item's size is then in bytes where it should count the descriptors.
CASE(strided_update_with_a_variable_length) {
  for (int length = 0; length <= columns; ++length) {
    UPDATE_STRIDED((1, 2, 1), (0, 2, 3), (0, length, 1));
    if (2 * length > columns) continue;
    UPDATE_STRIDED((0, 2, 2), (1, 2, 1), (1, length, 2));
  }
}

CASE(update_of_a_two_dimensional_array) {
  int g[rows][columns] = {{0}};
#pragma omp target data map(to : g)
  {
    for (int i = 0; i < rows * columns; ++i) g[i / columns][i % columns] = 1 + i;
#pragma omp target update to(g[1 : 3][2 : 5])
    CHECK(device_value(&g[1][2]) == 13 && device_value(&g[1][1]) == 0);
#pragma omp target update from(g[0 : 3 : 2][0 : 4 : 3])
  }
  for (int i = 0; i < rows * columns; ++i) {
    const int r = i / columns, c = i % columns;
    const int uploaded = r >= 1 && r < 4 && c >= 2 && c < 7, downloaded = r % 2 == 0 && c % 3 == 0;
    CHECK_EQUAL(g[r][c], downloaded && !uploaded ? 0 : 1 + i);
  }
}

static struct {
  int before[2], low[6], middle, high[3][4], after[2];
} record;

// Leaves 1, 2, 3... in the device's record, and zeros in the host's.
static void number_record_on_device(void) {
  for (size_t i = 0; i < sizeof record / sizeof(int); ++i) ((int*)&record)[i] = 1 + i;
#pragma omp target enter data map(to : record)
  memset(&record, 0, sizeof record);
  CHECK_EQUAL(device_value(&record.middle), 9);
}

// Takes the numbers that must have come back, in order and followed by 0, and clears them again.
static void check_record_holds(const int* numbers) {
  for (int i = 0; i < (int)(sizeof record / sizeof(int)); ++i)
    CHECK_EQUAL(((int*)&record)[i], *numbers == 1 + i ? *numbers++ : 0);
  memset(&record, 0, sizeof record);
}

#if __clang_major__ >= 22
CASE(strided_update_of_a_member) {
  number_record_on_device();
#pragma omp target update from(record.high[1 : 2][1 : 2])
  check_record_holds((int[]){15, 16, 19, 20, 0});
#pragma omp target update from(record.middle, record.low[1 : 2 : 3])
  check_record_holds((int[]){4, 7, 9, 0});
#pragma omp target update from(record.high[1 : 2][0 : 2 : 3], record.low[0 : 2], record.middle)
  check_record_holds((int[]){3, 4, 9, 14, 17, 18, 21, 0});
}

CASE(strided_update_beside_members) {
  int g[rows][columns] = {{0}};
  number_record_on_device();
#pragma omp target update from(g[1 : 2][1 : 2], record.middle, record.after[0 : 2])
  check_record_holds((int[]){9, 22, 23, 0});
}

CASE_FAILS(strided_update_of_two_members, "a directive of its own") {
  number_record_on_device();
#pragma omp target update from(record.low[1 : 2 : 3], record.high[1 : 2][1 : 2])
}

CASE_FAILS(strided_update_between_members, "a directive of its own") {
  number_record_on_device();
#pragma omp target update from(record.before, record.low[1 : 2 : 3], record.after[0 : 2])
}
#else
CASE_FAILS(strided_update_of_a_member, "use a newer clang") {
  number_record_on_device();
#pragma omp target update from(record.middle)
  check_record_holds((int[]){9, 0});
#pragma omp target update from(record.high[1 : 2][1 : 2])
}

CASE_FAILS(strided_update_beside_members, "use a newer clang") {
  int g[rows][columns] = {{0}};
  number_record_on_device();
#pragma omp target update from(g[1 : 2][1 : 2], record.middle, record.after[0 : 2])
}
#endif
