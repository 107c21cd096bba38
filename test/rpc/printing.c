// Prints through the device library. The test that runs a case checks what it has printed.
#include <assert.h>
#include <unistd.h>

#include "test/programs/cases.h"
#include "test/rpc/threads.h"

// The regions mean their mismatched formats.
#pragma clang diagnostic ignored "-Wformat"

#pragma omp begin declare target
static const char* const words[] = {
    "", "one", "a string that is too long for the first packet, and so needs a second one"};

// Calls the host without printing, which would show in every case.
int constructor_reached_host;
__attribute__((constructor)) static void construct(void) {
  constructor_reached_host = fflush(stdout) == 0 && ON_DEVICE;
}
#pragma omp end declare target

CASE(in_a_constructor) {
#pragma omp target update from(constructor_reached_host)
  CHECK(constructor_reached_host);
}

CASE(thousand_lanes) {
  int printed = 0;
  puts("before");
#pragma omp target teams distribute parallel for num_teams(5) thread_limit(200) map(printed)
  for (int i = 0; i < 1000; ++i) {
    const int size = printf("lane %d: %.3f [%s] %ld %s\n", i, i / 8.0, words[i % 3],
                            i * -10000000000L, omp_get_num_teams() == 5 ? "of five teams" : "");
#pragma omp atomic
    printed += size * ON_DEVICE;
  }
  printf("after %d bytes\n", printed);
}

// Each line comes first from the device, and then from the host's own printf.
#define CONVERSIONS                                                                              \
  printf("%d %5i %-5u| %05x %#X %#o %+d %hhd %hu %lld %zu %c %%\n", -1, 2, 3U, 0xab, 0xcd, 8, 9, \
         255, 65537, -(1LL << 62), (size_t)1 << 40, 'x');                                        \
  printf("%d %f %d %10.2e %g %G %a %-8.1f| %f\n", 1, 0.5, 2, 12345.678, 1e-5, 1e20, 1.0, 2.25,   \
         __builtin_inf());                                                                       \
  printf("%s %8s %-8s| %.2s %*d %-*d| %.*f %p\n", "a", "bc", "def", "ghij", 4, 1, 4, 2, 3, 0.1,  \
         (void*)0x1234);                                                                         \
  fprintf(stdout, "%d %f %s %d %ld\n", 1, 2.5, "packed", 3, 1L << 40);                           \
  printf("no arguments\n");                                                                      \
  puts("puts");                                                                                  \
  fputs("fputs", stdout);                                                                        \
  putchar('!');                                                                                  \
  fwrite("fwrite\n", 1, 7, stdout);                                                              \
  fflush(stdout)

CASE(conversions) {
#pragma omp target
  if (ON_DEVICE) {
    CONVERSIONS;
  }
  puts("host:");
  CONVERSIONS;
}

CASE(lanes_choose_their_streams) {
  FILE* file = tmpfile();
  const size_t streams[] = {(size_t)stdout, (size_t)stderr, (size_t)file};
#pragma omp target parallel for num_threads(6)
  for (int i = 0; i < 6; ++i) fprintf((FILE*)streams[i % 3], "<%d>", i * ON_DEVICE);
  char text[16] = "";
  rewind(file);
  CHECK(fgets(text, sizeof text, file) != NULL && strcmp(text, "<2><5>") == 0);
}

CASE(to_a_memory_stream) {
  char* text = NULL;
  size_t size = 0;
  const size_t stream = (size_t)open_memstream(&text, &size);
#pragma omp target
  fprintf((FILE*)stream, "<%d>", ON_DEVICE);
  CHECK(fclose((FILE*)stream) == 0 && strcmp(text, "<1>") == 0);
}

// The host keeps its lock until the runtime has written something to standard error.
CASE(to_a_locked_stream) {
#pragma omp target update from(constructor_reached_host)  // The constructor needs the stream too.
  int ends[2];
  const int real_stderr = dup(STDERR_FILENO);
  CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
  flockfile(stdout);
#pragma omp target nowait
  printf("printed %d\n", ON_DEVICE);
  char text[500];
  const ssize_t size = read(ends[0], text, sizeof text);
  CHECK(dup2(real_stderr, STDERR_FILENO) >= 0 && write(STDERR_FILENO, text, size) == size);
  funlockfile(stdout);
#pragma omp taskwait
}

CASE(bad_formats) {
  int count = 7;
  const size_t on_host = (size_t)&count;
#pragma omp target
  if (ON_DEVICE) {
    printf("a%nb%hhnc %d\n", (int*)on_host, (char*)on_host, 1);
    printf("%s %y %1$d %ls %d %", (char*)NULL, L"wide", 2);
    printf("\n%2000000000d %.*f %99999999999999999999s|\n", 1, 2000000000, 1.0, "s");
    printf("%ld\n", 0.5);
#if __clang_major__ == 19  // Later ones do not say how many arguments there are.
    printf("%d %d %s %f\n", 1);
#endif
  }
  CHECK_EQUAL(count, 7);
}

CASE(integer_for_a_string) {
#pragma omp target
  printf("%s\n", 8L);
}

CASE(failed_assertion) {
  int limit = 3;
#pragma omp target parallel for num_threads(4)
  for (int i = 0; i < 4; ++i) assert(i < limit && ON_DEVICE);
}

// The host thread is in no call of the runtime's until the kernel has printed.
CASE(nowait) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  const size_t stream = (size_t)fdopen(ends[1], "w");
  int value = 0;
#pragma omp target nowait map(value) depend(out : value)
  fprintf((FILE*)stream, "%d", value += ON_DEVICE);
#pragma omp target nowait map(value) depend(inout : value)
  printf("then %d\n", ++value);
  char letter = 0;
  CHECK(read(ends[0], &letter, 1) == 1 && letter == '1');
#pragma omp taskwait
}

static void print_from_region(void) {
#pragma omp target
  printf("printed on %s\n", ON_DEVICE ? "a device" : "the host");
}

CASE(first_in_an_exit_handler) { atexit(print_from_region); }

// This handler is older than the runtime's own, and so runs after them.
CASE(again_in_an_exit_handler) {
  atexit(print_from_region);
  print_from_region();
}

CASE(on_each_device) {
  for (int device = 0; device < omp_get_num_devices(); ++device) {
#pragma omp target device(device)
    printf("device %d\n", omp_get_device_num() * ON_DEVICE);
  }
}

// A region that could print and does not, $REPEATS times.
CASE(silent) {
  int count = 0;
  for (int left = atoi(getenv("REPEATS")); left > 0; --left) {
#pragma omp target map(count)
    if ((count += ON_DEVICE) < 0) printf("%d\n", count);
  }
  CHECK_EQUAL(count, atoi(getenv("REPEATS")));
  CHECK_EQUAL(count_server_threads(), 1);
}
