// Programs for the profile, LIBOMPTARGET_INFO and OMPT tools to watch. COUNT sets their repeats.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "test/programs/cases.h"

void __tgt_set_info_flag(unsigned bits);

enum { length = 512 };

static void add_one(int* fresh);
static void add_one_in_an_odd_file(int* fresh);
static void add_one_among_semicolons(int* fresh);

static long count(void) { return getenv("COUNT") ? atol(getenv("COUNT")) : 1; }

static void* repeat(void* unused) {
  int fresh[length] = {0};
  for (long i = count(); i > 0; --i) add_one(fresh);
  CHECK_EQUAL(fresh[0], count());
  return unused;
}

CASE(loop) { repeat(NULL); }

// They end long before the program does.
CASE(many_threads) {
  pthread_t threads[70];
  for (int i = 0; i < 70; ++i) CHECK(pthread_create(&threads[i], NULL, repeat, NULL) == 0);
  for (int i = 0; i < 70; ++i) CHECK(pthread_join(threads[i], NULL) == 0);
}

static long peak_kibibytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

CASE(memory_stays_flat) {
  repeat(NULL);
  const long before = peak_kibibytes();
  for (int i = 0; i < 9; ++i) repeat(NULL);
  CHECK(peak_kibibytes() < before + 1024);
}

CASE(deferred) {
  int values[4] = {0};
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 4; ++i) {
#pragma omp target map(tofrom : values[i : 1]) nowait
    values[i] += ON_DEVICE;
  }
  for (int i = 0; i < 4; ++i) CHECK_EQUAL(values[i], 1);
}

CASE(every_kind_deferred) {
  static int value = 1;
#pragma omp target enter data map(to : value) nowait depend(inout : value)
#pragma omp target map(tofrom : value) nowait depend(inout : value)
  value += ON_DEVICE;
#pragma omp target update from(value) nowait depend(inout : value)
#pragma omp target exit data map(release : value) nowait depend(inout : value)
#pragma omp taskwait
  CHECK_EQUAL(value, 2);
}

CASE(forks) {
  repeat(NULL);
  const pid_t child = fork();
  repeat(NULL);
  if (child == 0) _exit(0);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

CASE(forks_before_offloading) {
  for (int calls = 1; calls <= 2; ++calls) {
    const pid_t child = fork();
    for (int call = 0; child == 0 && call < calls; ++call) repeat(NULL);
    if (child == 0) _exit(0);
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  for (int call = 0; call < 3; ++call) repeat(NULL);
}

CASE(offloads_nothing) {}

CASE(is_killed) {
  repeat(NULL);
  raise(SIGKILL);
}

// It names its device: libomp may abort if it is asked for the default one as it shuts down.
static void offload_briefly(void) {
  int count = 0;
#pragma omp target map(count) device(0)
  count = ON_DEVICE;
  CHECK(count);
}

// A region allocates when it is new, and no handler may call exit from within malloc.
static void warm_up(void) {
  repeat(NULL);
  for (int i = 0; i < 4; ++i) offload_briefly();
}

static void* offload_for_ever(void* warmed_up) {
  warm_up();
  sem_post(warmed_up);
  for (;;) offload_briefly();
}

// The signal finds this thread at some point of a region or of recording it, and another busy too.
static void offload_until(int signal_number) {
  warm_up();
  pthread_t other;
  // libomp cannot exit from a thread that it is still registering.
  static sem_t warmed_up;
  sem_init(&warmed_up, 0, 0);
  CHECK(pthread_create(&other, NULL, offload_for_ever, &warmed_up) == 0);
  sem_wait(&warmed_up);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number};
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 3000000}, NULL) == 0);
  for (;;) offload_briefly();
}

static void leave(int number) { exit(0); }

CASE(exits_from_a_handler) {
  signal(SIGTERM, leave);
  offload_until(SIGTERM);
}

CASE(is_terminated_while_busy) { offload_until(SIGTERM); }

CASE(is_terminated_while_idle) {
  repeat(NULL);
  raise(SIGTERM);
}

static volatile sig_atomic_t handled;
static void (*replaced)(int);

static void count_and_pass_on(int number) {
  ++handled;
  if (replaced != SIG_DFL) replaced(number);
}

CASE(keeps_its_own_way_with_signals) {
  signal(SIGHUP, SIG_IGN);
  signal(SIGUSR1, count_and_pass_on);
  repeat(NULL);
  raise(SIGHUP);
  raise(SIGUSR1);
  replaced = signal(SIGTERM, count_and_pass_on);
  raise(SIGTERM);
  CHECK_EQUAL(handled, 2);
  repeat(NULL);
}

CASE(ends_in_an_error) {
  repeat(NULL);
  omp_set_default_device(99);
  repeat(NULL);
}

CASE(asks_for_information) {
  repeat(NULL);
  __tgt_set_info_flag(0x10);
  repeat(NULL);
  __tgt_set_info_flag(0);
  repeat(NULL);
}

CASE(every_kind) {
  int resident[length] = {0}, input[3] = {1, 2, 3}, output = 0;
#pragma omp target enter data map(to : resident)
  resident[0] = 5;
#pragma omp target update to(resident[0 : 1])
#pragma omp target teams num_teams(1) map(to : input) map(from : output)
  output = resident[0] + input[2] + ON_DEVICE;
#pragma omp target exit data map(from : resident)
  CHECK_EQUAL(output, 9);

  const int host = omp_get_initial_device();
  int* block = omp_target_alloc(sizeof input, 0);
  CHECK(omp_target_memcpy(block, input, sizeof input, 0, 0, 0, host) == 0);
  CHECK(omp_target_memcpy(&output, block, sizeof output, 0, 0, host, 0) == 0);
  omp_target_free(block, 0);
  CHECK_EQUAL(output, 1);
}

CASE(odd_names) {
  int fresh[length] = {0};
  for (int i = 0; i < 8; ++i) add_one_in_an_odd_file(fresh);
  CHECK_EQUAL(fresh[0], 8);
  repeat(NULL);
}

CASE(semicolons) {
  int fresh[length] = {0};
  for (int i = 0; i < 8; ++i) add_one_among_semicolons(fresh);
  CHECK_EQUAL(fresh[0], 8);
}

CASE(shaped) {
  static int values[8192];
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(64) map(tofrom : values)
  for (int i = 0; i < 192; ++i) values[i] += ON_DEVICE;
  CHECK_EQUAL(values[191], 1);
}

// Its array is indexed at run time, so it cannot be in registers.
CASE(uses_scratch) {
  int value = 7;
#pragma omp target teams distribute parallel for num_teams(1) map(tofrom : value)
  for (int once = 0; once < 1; ++once) {
    volatile int own[100];
    for (int i = 0; i < 100; ++i) own[i] = i;
    value = own[value] + ON_DEVICE;
  }
  CHECK_EQUAL(value, 8);
}

// Prints the nanoseconds for which each kernel ran.
CASE(spins) {
  for (long i = count(); i > 0; --i) {
    double seconds = 0;
#pragma omp target map(tofrom : seconds)
    for (const double start = omp_get_wtime(); ON_DEVICE && seconds < 0.02;)
      seconds = omp_get_wtime() - start;
    CHECK(seconds >= 0.02);
    printf("%.0f\n", seconds * 1e9);
  }
}

CASE(a_chain) {
  int value = 0;
#pragma omp target data map(tofrom : value)
  {
    for (long i = count(); i > 0; --i) {
#pragma omp target map(tofrom : value) nowait depend(inout : value)
      value += ON_DEVICE;
    }
#pragma omp taskwait
  }
  CHECK_EQUAL(value, count());
}

CASE(threads_on_two_devices) {
  static int values[3][12];
#pragma omp parallel for num_threads(3)
  for (int thread = 0; thread < 3; ++thread) {
    int* own = values[thread];
    for (int i = 0; i < 12; i += 2) {
#pragma omp target map(tofrom : own[i : 1]) device(i / 2 % 2) nowait
      own[i] += ON_DEVICE;
#pragma omp target map(tofrom : own[i + 1 : 1]) device(i / 2 % 2)
      own[i + 1] += ON_DEVICE;
    }
#pragma omp taskwait
    for (int i = 0; i < 12; ++i) CHECK_EQUAL(own[i], 1);
  }
}

CASE(between_devices) {
  int values[length] = {0};
  int* blocks[2] = {omp_target_alloc(sizeof values, 0), omp_target_alloc(sizeof values, 1)};
  CHECK(omp_target_memset(blocks[0], 1, sizeof values, 0));
  CHECK(omp_target_memcpy(blocks[1], blocks[0], sizeof values, 0, 0, 1, 0) == 0);
  CHECK(omp_target_memcpy(values, blocks[1], sizeof values, 0, 0, omp_get_initial_device(), 1) ==
        0);
  for (int device = 0; device < 2; ++device) omp_target_free(blocks[device], device);
  CHECK_EQUAL(values[length - 1], 0x01010101);
}

// The tests know these lines by their numbers.
#line 1000
static void add_one(int* fresh) {
#pragma omp target map(tofrom : fresh[0 : length])
  fresh[0] += ON_DEVICE;
}

#line 2000 "dir/<img src=x onerror=document.title=1>\"&'\\\033[2J{}é.c"
static void add_one_in_an_odd_file(int* fresh) {
#pragma omp target map(tofrom : fresh[0 : sizeof "</script><b>" * 0 + length])
  fresh[0] += ON_DEVICE;
}

#line 28 "a;b.c"
static void add_one_among_semicolons(int* fresh) {
  // This region is on line 30.
#pragma omp target map(tofrom : fresh[0 : sizeof "];" * 0 + length])
  fresh[0] += ON_DEVICE;
}
