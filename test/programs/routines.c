// The device memory routines (OpenMP 5.2, section 18.8), LLVM's extensions, devices and interop.
// needs: cases
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

#include "test/programs/cases.h"
#include "test/programs/device_access.h"

// Finds a routine that the runtime which this compiler links against may lack.
static void* routine(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  check_true(found != NULL, name, __FILE__, __LINE__);
  return found;
}
#define LATE(name) ((__typeof__(name)*)routine(#name))

void* omp_target_memset(void*, int, size_t, int);
void* omp_target_memset_async(void*, int, size_t, int, int, omp_depend_t*);
const char* omp_get_uid_from_device(int);
int omp_get_device_from_uid(const char*);
void* llvm_omp_target_alloc_host(size_t, int);
void* llvm_omp_target_alloc_shared(size_t, int);
void* llvm_omp_target_alloc_device(size_t, int);
void llvm_omp_target_free_host(void*, int);
void llvm_omp_target_free_shared(void*, int);
void llvm_omp_target_free_device(void*, int);
void* llvm_omp_target_lock_mem(void*, size_t, int);
void llvm_omp_target_unlock_mem(void*, int);

#define DEVICE omp_get_default_device()
#define HOST omp_get_initial_device()
enum { initial_device_constant = -1, no_such_device = 99 };

static void copy(void* to, int to_device, const void* from, int from_device, size_t size) {
  CHECK_EQUAL(omp_target_memcpy(to, from, size, 0, 0, to_device, from_device), 0);
}

static int* new_device_ints(const int* values, size_t count) {
  int* block = omp_target_alloc(count * sizeof(int), DEVICE);
  CHECK(block != NULL);
  copy(block, DEVICE, values, HOST, count * sizeof(int));
  return block;
}

static void check_offload_works(void) {
  int value = 1;
#pragma omp target data map(value)
  add_on_device(&value, 1);
  CHECK_EQUAL(value, 2);
}

CASE(memcpy_in_every_direction) {
  int values[4] = {1, 2, 3, 4}, result[4] = {0};
  int *first = new_device_ints(values, 4), *second = new_device_ints(result, 4);
  add_at_device_address(first + 2, 30);
  CHECK_EQUAL(omp_target_memcpy(second, first, 8, 4, 8, DEVICE, DEVICE), 0);
  CHECK_EQUAL(omp_target_memcpy(result, second, 12, 4, 0, HOST, DEVICE), 0);
  CHECK_EQUAL(omp_target_memcpy(result, values, 4, 0, 4, HOST, HOST), 0);
  CHECK(result[0] == 2 && result[1] == 0 && result[2] == 33 && result[3] == 4);
  CHECK_EQUAL(omp_target_memcpy(first, values, 0, 0, 0, DEVICE, HOST), 0);
  omp_target_free(first, DEVICE);
  omp_target_free(second, DEVICE);
}

static void use_as_host(int host) {
  int in = 21, out[2] = {0};
  int* on_host = omp_target_alloc(sizeof in, host);
  int* on_device = new_device_ints(out, 1);
  copy(on_host, host, &in, host, sizeof in);
  CHECK_EQUAL(*on_host, 21);
  copy(on_device, DEVICE, on_host, host, sizeof in);
  add_at_device_address(on_device, 21);
  const size_t one = 1, two = 2, zero = 0;
  CHECK_EQUAL(omp_target_memcpy_rect(out, on_device, sizeof in, 1, &one, &one, &zero, &two, &one,
                                     host, DEVICE),
              0);
  CHECK(out[0] == 0 && out[1] == 42);
  CHECK(omp_target_is_present(&in, host) && omp_get_mapped_ptr(&in, host) == &in);
  CHECK(LATE(omp_target_is_accessible)(&in, sizeof in, host));
  CHECK(LATE(omp_target_memset)(on_host, 0, sizeof in, host) == on_host && *on_host == 0);
  omp_target_free(on_host, host);
  omp_target_free(on_device, DEVICE);
}

CASE(host_by_its_number) { use_as_host(HOST); }
CASE(host_by_omp_initial_device) { use_as_host(initial_device_constant); }

CASE(routines_refuse_bad_arguments) {
  int value = 0;
  CHECK(omp_target_alloc(0, DEVICE) == NULL);
  CHECK(omp_target_alloc(SIZE_MAX, DEVICE) == NULL);
  CHECK(omp_target_memcpy(NULL, &value, sizeof value, 0, 0, DEVICE, HOST) != 0);
  CHECK(omp_target_disassociate_ptr(&value, DEVICE) != 0);
  CHECK(omp_get_mapped_ptr(NULL, DEVICE) == NULL && omp_get_mapped_ptr(&value, DEVICE) == NULL);
  omp_target_free(NULL, DEVICE);
  check_offload_works();
}

// Copies a 2 x 2 x 3 block between arrays of different shapes.
enum { source_cells = 3 * 4 * 5, target_cells = 4 * 3 * 6 };
static const size_t volume[] = {2, 2, 3}, source_shape[] = {3, 4, 5}, source_corner[] = {1, 2, 1};
static const size_t target_shape[] = {4, 3, 6}, target_corner[] = {2, 0, 3};
#define BLOCK sizeof(int), 3, volume, target_corner, source_corner, target_shape, source_shape

static void copy_blocks(void (*copy_block)(int* to, int to_device, int* from, int from_device)) {
  for (int direction = 0; direction < 4; ++direction) {
    const int from_device = direction & 1, to_device = direction & 2;
    int source[3][4][5], target[4][3][6] = {{{0}}};
    for (int i = 0; i < source_cells; ++i) (&source[0][0][0])[i] = i + 1;
    int* from = from_device ? new_device_ints(**source, source_cells) : **source;
    int* to = to_device ? new_device_ints(**target, target_cells) : **target;
    copy_block(to, to_device ? DEVICE : HOST, from, from_device ? DEVICE : HOST);
    if (to_device) {
      CHECK_EQUAL(add_at_device_address(to + 2 * 18 + 3, 0), source[1][2][1]);
      copy(target, HOST, to, DEVICE, sizeof target);
    }
    for (int n = 0; n < target_cells; ++n) {
      const int i = n / 18, j = n / 6 % 3, k = n % 6;
      CHECK_EQUAL(target[i][j][k], i >= 2 && j < 2 && k >= 3 ? source[i - 1][j + 2][k - 2] : 0);
    }
  }
}

static void copy_block_now(int* to, int to_device, int* from, int from_device) {
  CHECK_EQUAL(omp_target_memcpy_rect(to, from, BLOCK, to_device, from_device), 0);
}

static void copy_block_later(int* to, int to_device, int* from, int from_device) {
  CHECK_EQUAL(LATE(omp_target_memcpy_rect_async)(to, from, BLOCK, to_device, from_device, 0, NULL),
              0);
#pragma omp taskwait
}

CASE(memcpy_rect) {
  CHECK(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, DEVICE, HOST) >= 3);
  copy_blocks(copy_block_now);
}

CASE(memcpy_rect_async) { copy_blocks(copy_block_later); }

CASE_WITH(async_copies_in_order, ";LIBOMP_USE_HIDDEN_HELPER_TASK=0") {
  enum { count = 1 << 19, patched = 8 };
  static int base[count], result[count], patch[patched];
  __typeof__(omp_target_memcpy_async)* copy_later = LATE(omp_target_memcpy_async);
  int *block = omp_target_alloc(sizeof base, DEVICE), token = 0;
  omp_depend_t order;
#pragma omp depobj(order) depend(inout : token)
  for (int round = 1; round <= 3; ++round) {
    for (int i = 0; i < count; ++i) base[i] = round + i;
    for (int i = 0; i < patched; ++i) patch[i] = -round;
    const size_t tail = sizeof base - sizeof patch;
    CHECK_EQUAL(copy_later(block, base, sizeof base, 0, 0, DEVICE, HOST, 1, &order), 0);
    CHECK_EQUAL(copy_later(block, patch, sizeof patch, tail, 0, DEVICE, HOST, 1, &order), 0);
    CHECK(LATE(omp_target_memset_async)(block + 1, 0, sizeof(int), DEVICE, 1, &order) == block + 1);
#pragma omp target nowait depend(depobj : order) is_device_ptr(block)
    block[0] = 10 * block[count - 1] * ON_DEVICE;
    CHECK_EQUAL(copy_later(result, block, sizeof base, 0, 0, HOST, DEVICE, 1, &order), 0);
#pragma omp taskwait
    CHECK(result[0] == -10 * round && result[1] == 0);
    CHECK(memcmp(result + 2, base + 2, tail - 2 * sizeof(int)) == 0);
    CHECK(memcmp(result + count - patched, patch, sizeof patch) == 0);
  }
#pragma omp depobj(order) destroy
  omp_target_free(block, DEVICE);
}

CASE(memset_fills_exactly_its_bytes) {
  static const size_t sizes[] = {0, 1, 7, 4099, (2 << 20) + 1};
  for (int i = 0; i < 5; ++i) {
    const size_t size = sizes[i], count = size / sizeof(int) + 4;
    unsigned char* bytes = calloc(count, sizeof(int));
    int* block = new_device_ints((int*)bytes, count);
    char* start = (char*)block + 5;
    CHECK(LATE(omp_target_memset)(start, 0x1a7, size, DEVICE) == start);
    CHECK_EQUAL(add_at_device_address(block, 0), 0);
    copy(bytes, HOST, block, DEVICE, count * sizeof(int));
    CHECK(bytes[4] == 0 && bytes[5 + size] == 0);
    CHECK_EQUAL(strspn((char*)bytes + 5, "\xa7"), size);
    omp_target_free(block, DEVICE);
    free(bytes);
  }
}

CASE(memset_of_many_megabytes) {
  const size_t count = (40 << 20) / sizeof(int), step = 10007;
  int* block = omp_target_alloc(count * sizeof(int), DEVICE);
  CHECK(LATE(omp_target_memset)(block, 1, count * sizeof(int), DEVICE) == block);
  int wrong = 0;
#pragma omp target is_device_ptr(block) map(tofrom : wrong)
  for (size_t i = (count - 1) % step; i < count; i += step)
    wrong += block[i] != 0x01010101 * ON_DEVICE;
  CHECK_EQUAL(wrong, 0);
  omp_target_free(block, DEVICE);
}

CASE(associated_memory_stays_until_disassociated) {
  int initial[4] = {1, 2, 3, 4}, host[2] = {0};
  int* block = new_device_ints(initial, 4);
  CHECK_EQUAL(omp_target_associate_ptr(host, block, sizeof host, 8, DEVICE), 0);
  CHECK_EQUAL(omp_target_associate_ptr(host, block, sizeof host, 8, DEVICE), 0);
  CHECK(omp_target_associate_ptr(host, block, sizeof host, 0, DEVICE) != 0);
  CHECK(omp_get_mapped_ptr(&host[1], DEVICE) == block + 3);
#pragma omp target data map(tofrom : host)
  CHECK_EQUAL(add_on_device(&host[1], 10), 14);
#pragma omp target exit data map(delete : host)
  CHECK_EQUAL(host[1], 0);
#pragma omp target update from(host)
  CHECK(host[0] == 3 && host[1] == 14);
  CHECK_EQUAL(omp_target_disassociate_ptr(host, DEVICE), 0);
  CHECK(!is_mapped(host) && add_at_device_address(block + 3, 0) == 14);
  omp_target_free(block, DEVICE);
#pragma omp target data map(host)
  CHECK(omp_target_disassociate_ptr(host, DEVICE) != 0 && is_mapped(host));
}

static void use_from_both_sides(int* memory) {
  CHECK(memory != NULL);
  *memory = 40;
  add_at_device_address(memory, 2);
  CHECK_EQUAL(*memory, 42);
}

CASE(llvm_allocation_routines) {
  int* pinned = llvm_omp_target_alloc_host(64, DEVICE);
  int* shared = llvm_omp_target_alloc_shared(64, DEVICE);
  int* private = llvm_omp_target_alloc_device(64, DEVICE);
  use_from_both_sides(pinned);
  use_from_both_sides(shared);
  CHECK(LATE(omp_target_is_accessible)(shared, 64, DEVICE));
  copy(private, DEVICE, pinned, HOST, sizeof(int));
  CHECK_EQUAL(add_at_device_address(private, 1), 43);
  llvm_omp_target_free_host(pinned, DEVICE);
  llvm_omp_target_free_shared(shared, DEVICE);
  llvm_omp_target_free_device(private, DEVICE);
}

CASE(llvm_allocators) {
  const omp_allocator_handle_t allocators[] = {llvm_omp_target_host_mem_alloc,
                                               llvm_omp_target_shared_mem_alloc};
  for (int i = 0; i < 2; ++i) {
    int* memory = omp_alloc(64, allocators[i]);
    use_from_both_sides(memory);
    omp_free(memory, allocators[i]);
  }
}

enum { pinned_count = 1 << 19 };

static void map_pinned(int* data) {
  static const int lengths[] = {1, 30000, pinned_count - 3};
  for (int i = 0; i < 3; ++i) {
    const int length = lengths[i];
    data[length + 1] = data[length + 2] = i;
#pragma omp target data map(tofrom : data[2 : length])
    add_on_device(&data[length + 1], 10);
    CHECK(data[length + 1] == i + 10 && data[length + 2] == i);
  }
}

CASE(maps_of_pinned_and_locked_memory) {
  int* data = llvm_omp_target_alloc_host(pinned_count * sizeof(int), DEVICE);
  map_pinned(data);
  llvm_omp_target_free_host(data, DEVICE);

  data = calloc(pinned_count, sizeof(int));
  // A driver may refuse a lock, and under some seeds the simulated CUDA driver does, at random.
  void* locked = NULL;
  for (int tries = 0; locked == NULL && tries < 50; ++tries) {
    locked = llvm_omp_target_lock_mem(data, pinned_count * sizeof(int), DEVICE);
  }
  CHECK(locked != NULL);
  map_pinned(data);
  llvm_omp_target_unlock_mem(data, DEVICE);
  map_pinned(data);
  free(data);
}

CASE(device_numbers) {
  const int count = omp_get_num_devices();
  CHECK(count > 0 && HOST == count && omp_get_device_num() == count);
  for (int device = 0; device <= count; ++device) {
    int on_device = -1, number = -1;
#pragma omp target device(device) map(from : on_device, number)
    {
      on_device = ON_DEVICE;
      number = omp_get_device_num();
    }
    CHECK_EQUAL(on_device, device < count);
    // x86-64 code asks libomp, which knows only the host's number.
    if (plugin_is("amdgpu")) CHECK_EQUAL(number, device);
  }
}

CASE(device_identifiers) {
  const char* (*uid_of)(int) = LATE(omp_get_uid_from_device);
  int (*device_of)(const char*) = LATE(omp_get_device_from_uid);
  for (int device = 0; device <= omp_get_num_devices(); ++device) {
    CHECK(uid_of(device) != NULL);
    CHECK_EQUAL(device_of(uid_of(device)), device);
  }
  CHECK(device_of("no such device") < initial_device_constant);
  check_offload_works();
}

CASE(copies_between_devices) {
  if (omp_get_num_devices() < 2) skip("there is only one device");
  static const size_t counts[] = {1, 1000, 1 << 19};
  for (int i = 0; i < 3; ++i) {
    const size_t count = counts[i], size = count * sizeof(int);
    int *values = malloc(size), *result = malloc(size);
    for (size_t k = 0; k < count; ++k) values[k] = k;
    omp_set_default_device(0);
    int *first = new_device_ints(values, count), *second = omp_target_alloc(size, 1);
    copy(second, 1, first, 0, size);
    omp_set_default_device(1);
    add_at_device_address(second + count - 1, 5);
    copy(first, 0, second, 1, size);
    copy(result, HOST, first, 0, size);
    values[count - 1] += 5;
    CHECK(memcmp(result, values, size) == 0);
    omp_target_free(first, 0);
    omp_target_free(second, 1);
  }
}

void* llvm_omp_target_alloc_host(size_t size, int device);

CASE(a_kernel_reaches_memory_of_another_device) {
  if (omp_get_num_devices() < 2) skip("there is only one device");
  if (plugin_is("cuda")) skip("NVIDIA GPUs get peer access only with the first copy between them");
  int value = 5;
  int* pinned = llvm_omp_target_alloc_host(sizeof value, 1);
  int* remote = omp_target_alloc(sizeof value, 1);
  *pinned = value;
  copy(remote, 1, &value, HOST, sizeof value);
  omp_set_default_device(0);
  CHECK_EQUAL(add_at_device_address(remote, 1), 6);
  CHECK_EQUAL(add_at_device_address(pinned, 2), 7);
}

CASE_WITH(default_device_variable, "OMP_DEFAULT_DEVICE=1") {
  if (omp_get_num_devices() < 2) skip("there is only one device");
  int value = 3;
#pragma omp target data map(value)
  CHECK(device_value(&value) == 3 && !omp_target_is_present(&value, 0));
}

CASE(offload_resumes_after_a_pause) {
  int kept = 1;
#pragma omp target enter data map(to : kept)
  add_on_device(&kept, 1);
  CHECK_EQUAL(omp_pause_resource(omp_pause_soft, DEVICE), 0);
  CHECK_EQUAL(device_value(&kept), 2);
#pragma omp target exit data map(from : kept)
  CHECK_EQUAL(omp_pause_resource(omp_pause_hard, DEVICE), 0);
  check_offload_works();
}

CASE(interop_names_the_device) {
  check_offload_works();
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(target : object)
  CHECK(object != omp_interop_none);
  int status = -1;
  CHECK_EQUAL(omp_get_interop_int(object, omp_ipr_device_num, &status), DEVICE);
  CHECK_EQUAL(status, omp_irc_success);
  if (!plugin_is("host")) {
    const char* vendor = omp_get_interop_str(object, omp_ipr_vendor_name, &status);
    CHECK(status == omp_irc_success && strstr(vendor, plugin_is("cuda") ? "nvidia" : "amd"));
  }
  omp_get_interop_ptr(object, omp_ipr_device_num, &status);
  CHECK(status < omp_irc_success);
#pragma omp interop destroy(object)
  CHECK(object == omp_interop_none);
}

CASE(interop_waits_for_its_dependences) {
  int value = 1, status = -1;
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(targetsync : object)
  void* queue = omp_get_interop_ptr(object, omp_ipr_targetsync, &status);
  if (!plugin_is("host")) CHECK(queue != NULL && status == omp_irc_success);
  for (int round = 1; round <= 2; ++round) {
#pragma omp target nowait depend(out : value) map(value)
    value += ON_DEVICE;
    if (round == 1) {
#pragma omp interop use(object) depend(in : value)
    } else {
#pragma omp interop destroy(object) depend(in : value)
    }
    CHECK_EQUAL(value, round + 1);
  }
}

// Whether another thread writes to the part of the stack that this thread has just left.
__attribute__((noinline)) static int stack_is_disturbed(void) {
  volatile int words[1024];
  int changed = 0;
  for (int i = 1023; i >= 0; --i) words[i] = 1000;
  for (int i = 0; i < 1024; ++i) changed += words[i] != 1000;
  return changed;
}

CASE(interop_waits_for_dependences_on_another_thread) {
  check_offload_works();
  int value = 0;
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(targetsync : object)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    const double end = omp_get_wtime() + (plugin_is("host") ? 0.3 : 0.01);
    for (int round = 1; round < 3 || omp_get_wtime() < end; ++round) {
#pragma omp task depend(mutexinoutset : value) shared(value)
      ++value;
      for (volatile int delay = 0; delay < round % 700; ++delay) continue;
#pragma omp interop use(object) depend(mutexinoutset : value)
      CHECK(!stack_is_disturbed());
      CHECK_EQUAL(value, round);
    }
  }
#pragma omp interop destroy(object)
}

CASE_FAILS(construct_on_an_unknown_device_fails, "99") {
  int value = 0;
#pragma omp target enter data map(to : value) device(no_such_device)
}
