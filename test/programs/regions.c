// regions [SCENARIO REPEATS [DEVICE]]: repeats one kind of region, for counting what it costs.
// Without arguments, every scenario runs three times. Kernels do next to nothing, since a simulator
// may have to interpret them.
#include <string.h>

#include "test/programs/check.h"

static void scalar(int repeats) {
  int value = 0;
  for (int i = 0; i < repeats; ++i) {
#pragma omp target map(tofrom : value)
    value += ON_DEVICE;
    CHECK_EQUAL(value, i + 1);
  }
}

static void eight_arrays(int repeats, size_t bytes) {
  const int n = bytes / sizeof(int);
  int* all[8];
  for (int k = 0; k < 8; ++k) {
    // The padding keeps one array from ending where the next begins.
    all[k] = malloc(bytes + 64);
    for (int i = 0; i < n; ++i) all[k][i] = i + k;
  }
  int *a = all[0], *b = all[1], *c = all[2], *d = all[3];
  int *e = all[4], *f = all[5], *g = all[6], *h = all[7];
  for (int i = 0; i < repeats; ++i) {
#pragma omp target map(tofrom : a[ : n], b[ : n], c[ : n], d[ : n]) \
    map(tofrom : e[ : n], f[ : n], g[ : n], h[ : n])
    {
      int* arrays[8] = {a, b, c, d, e, f, g, h};
      for (int k = 0; k < 8; ++k) {
        arrays[k][0] += ON_DEVICE;
        arrays[k][n - 1] += arrays[k][n / 2] - n / 2 - k + 1;
      }
    }
  }
  for (int k = 0; k < 8; ++k) {
    int wrong = 0;
    all[k][0] -= repeats;
    all[k][n - 1] -= repeats;
    for (int i = 0; i < n; ++i) wrong += all[k][i] != i + k;
    CHECK_EQUAL(wrong, 0);
    free(all[k]);
  }
}

static void small_arrays(int repeats) { eight_arrays(repeats, 512); }
static void medium_arrays(int repeats) { eight_arrays(repeats, 128 << 10); }

static size_t large_bytes = 4 << 20;
static void large_arrays(int repeats) { eight_arrays(repeats, large_bytes); }

// Buffers that stay mapped: 96 bytes go in and 120 KiB come out.
static void resident(int repeats) {
  enum { inputs = 12, outputs = 15360, step = outputs / inputs };
  double* in = calloc(inputs, sizeof(double));
  double* out = calloc(outputs, sizeof(double));
#pragma omp target data map(to : in[ : inputs], out[ : outputs])
  for (int i = 0; i < repeats; ++i) {
    for (int k = 0; k < inputs; ++k) in[k] = i + k;
    out[0] = -1;
#pragma omp target map(always, to : in[ : inputs]) map(always, from : out[ : outputs])
    for (int k = 0; k < inputs; ++k) out[(k + 1) * step - 1] = in[k] + ON_DEVICE;
    for (int k = 0; k < inputs; ++k) CHECK_EQUAL(out[(k + 1) * step - 1], i + k + 1);
    CHECK_EQUAL(out[0], 0);
  }
  free(in);
  free(out);
}

static void reduction(int repeats) {
  for (int i = 0; i < repeats; ++i) {
    long sum = i;
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(64) reduction(+ : sum)
    for (int k = 1; k <= 128; ++k) sum += k * ON_DEVICE;
    CHECK_EQUAL(sum, i + 128 * 129 / 2);
  }
}

// A region with nothing to copy.
static void empty_region(int repeats) {
  int count[1] = {0};
#pragma omp target data map(tofrom : count)
  for (int i = 0; i < repeats; ++i) {
#pragma omp target map(tofrom : count)
    count[0] += ON_DEVICE;
  }
  CHECK_EQUAL(count[0], repeats);
}

// Data constructs with nothing to copy: one on present data, and one that only allocates.
static void empty_data(int repeats) {
  int present[4] = {0}, scratch[64];
#pragma omp target data map(tofrom : present)
  {
    for (int i = 0; i < repeats; ++i) {
#pragma omp target data map(tofrom : present) map(alloc : scratch)
      CHECK(omp_target_is_present(scratch, omp_get_default_device()));
    }
#pragma omp target map(tofrom : present)
    present[3] += ON_DEVICE;
    CHECK_EQUAL(present[3], 0);
  }
  CHECK_EQUAL(present[3], 1);
}

static void deferred_large_array(int repeats) {
  enum { n = 1 << 20 };
  int* array = calloc(n, sizeof(int));
  for (int i = 0; i < repeats; ++i) {
#pragma omp target enter data nowait depend(inout : array[0]) map(to : array[ : n])
#pragma omp target nowait depend(inout : array[0]) map(always, tofrom : array[ : n])
    array[n - 1] += ON_DEVICE;
#pragma omp target exit data nowait depend(inout : array[0]) map(from : array[ : n])
#pragma omp taskwait
    CHECK_EQUAL(array[n - 1], i + 1);
  }
  free(array);
}

// The first region comes when the runtime's cache holds memory.
static void after_a_free(int repeats) {
  const int device = omp_get_default_device();
  omp_target_free(omp_target_alloc(1 << 20, device), device);
  scalar(repeats);
}

// Eight threads race to be the first to use the device.
static void racing_threads(int repeats) {
  const int device = omp_get_default_device();
#pragma omp parallel num_threads(8)
  {
    omp_set_default_device(device);
#pragma omp barrier
    scalar(repeats);
  }
}

static const struct {
  const char* name;
  void (*run)(int repeats);
} scenarios[] = {
    {"scalar", scalar},
    {"small_arrays", small_arrays},
    {"medium_arrays", medium_arrays},
    {"large_arrays", large_arrays},
    {"resident", resident},
    {"reduction", reduction},
    {"empty_region", empty_region},
    {"empty_data", empty_data},
    {"deferred_large_array", deferred_large_array},
    {"after_a_free", after_a_free},
    {"racing_threads", racing_threads},
};
enum { scenario_count = sizeof scenarios / sizeof *scenarios };

int main(int argc, char** argv) {
  ALIGN_STACK_TO_A_PAGE();
  if (argc == 1) {
    large_bytes = 1 << 20;  // Takes the same route, and a simulator much less time.
    for (int i = 0; i < scenario_count; ++i) scenarios[i].run(3);
    return pass();
  }
  for (int i = 0; i < scenario_count && (argc == 3 || argc == 4); ++i) {
    if (strcmp(argv[1], scenarios[i].name) != 0 || atoi(argv[2]) < 1) continue;
    if (argc == 4) omp_set_default_device(atoi(argv[3]));
    scenarios[i].run(atoi(argv[2]));
    return pass();
  }
  fputs("usage: regions [SCENARIO REPEATS [DEVICE]], where the scenario is one of:\n", stderr);
  for (int i = 0; i < scenario_count; ++i) fprintf(stderr, "  %s\n", scenarios[i].name);
  return 2;
}
