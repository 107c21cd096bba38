// Makes the requests of LLVM's GPU libc by hand, as the LLVM in $RPC_VERSION would, good and bad.
#include <sys/wait.h>
#include <unistd.h>

#include "test/programs/cases.h"
#include "test/rpc/client.h"
#include "test/rpc/threads.h"

enum {
  NOTHING = 0,
  EXIT = 1,
  WRITE_STDOUT = 2,
  WRITE_STREAM = 4,
  FREAD = 6,
  FGETS = 7,
  FOPEN = 8,
  FCLOSE = 9,
  MALLOC = 10,
  FREE = 11,
  HOST_CALL = 12,
  ABORT = 13,
  FEOF = 14,
  FERROR = 15,
  CLEARERR = 16,
  FSEEK = 17,
  FTELL = 18,
  FFLUSH = 19,
  UNGETC = 20,
  PRINTF = 21,
  REMOVE = 27,
  RENAME = 28,
  SYSTEM = 29,
  OUR_OWN = 0x1234,
};

#define PRAGMA(text) _Pragma(#text)

// Runs the statements on the device, where `host` is the connection and NOTE records a result.
#define REGION(...)                                     \
  int64_t results[32] = {0};                            \
  const int version = atoi(getenv("RPC_VERSION"));      \
  PRAGMA(omp target) {                                  \
    struct Connection connection = connect_as(version); \
    struct Connection* host = &connection;              \
    [[maybe_unused]] int64_t* next_result = results;    \
    if (ON_DEVICE) {                                    \
      __VA_ARGS__;                                      \
    }                                                   \
  }
#define NOTE(value) (*next_result++ = (value))

#define CHECK_RESULTS(...)                    \
  const int64_t expected[32] = {__VA_ARGS__}; \
  for (int i = 0; i < 32; ++i) CHECK_EQUAL(results[i] * 100 + i, expected[i] * 100 + i)

#define LINES \
  "first\nThis second line is long enough to need more than the first packet to carry it.\n"

CASE(files) {
  CHECK(chdir(getenv("FOLDER")) == 0);
  unsetenv("LD_PRELOAD");  // The shell would crash with a sanitizer in it.
  char line[16] = "", rest[128] = "";
  REGION({
    begin(host, FOPEN);
    send_text(host, "written");
    send_words(host, 'w' | '+' << 8, 0, 0);
    const uint64_t file = *receive(host);
    begin(host, WRITE_STREAM);
    send_words(host, file, 0, 0);
    send_bytes(host, LINES, sizeof LINES - 1);
    NOTE(*receive(host));
    NOTE(call(host, FFLUSH, file, 0, 0) + 1);
    NOTE(call(host, FSEEK, file, 1, SEEK_SET) + 1);
    NOTE(call(host, FTELL, file, 0, 0));
    begin(host, FGETS);
    send_words(host, sizeof line, file, 0);
    NOTE(receive_bytes(host, line));
    NOTE(call(host, UNGETC, '>', file, 0));
    begin(host, FREAD);
    send_words(host, sizeof rest, file, 0);
    receive_bytes(host, rest);
    NOTE(*receive(host));
    NOTE(call(host, FEOF, file, 0, 0) != 0);
    call(host, CLEARERR, file, 0, 0);
    NOTE(call(host, FEOF, file, 0, 0) + call(host, FERROR, file, 0, 0) + 1);
    NOTE(call(host, FCLOSE, file, 0, 0) + 1);
    begin(host, RENAME);
    send_text(host, "written");
    send_text(host, "renamed");
    NOTE(*receive(host) + 1);
    begin(host, SYSTEM);
    send_text(host, "test -s renamed && exit 3");
    NOTE(*receive(host));
    begin(host, REMOVE);
    send_text(host, "renamed");
    NOTE(*receive(host) + 1);
    begin(host, FOPEN);
    send_text(host, "renamed");
    send_words(host, 'r', 0, 0);
    NOTE(*receive(host) == 0);
  })
  CHECK_RESULTS(sizeof LINES - 1, 1, 1, 1, 6, '>', sizeof LINES - 6, 1, 1, 1, 1, 3 << 8, 1, 1);
  CHECK(strcmp(line, "irst\n") == 0 && rest[0] == '>' && strcmp(rest + 1, &LINES[6]) == 0);
}

CASE(prints) {
  REGION({
    const struct {
      int integer;
      double real;
      const char* text;
    } arguments = {1, 2.5, "three"};
    begin(host, NOTHING);
    send_words(host, 0, 0, 0);
    begin(host, PRINTF);
    send_text(host, "%d %.1f %s\n");
    NOTE(*receive(host));
    send_bytes(host, (const char*)&arguments, sizeof arguments);
    send_text(host, (const char*)receive(host)[1]);
    NOTE(*receive(host));
  })
  CHECK_RESULTS(24, 12);
}

CASE(heap) {
  REGION({
    char* small = (char*)call(host, MALLOC, 24, 0, 0);
    char* next = (char*)call(host, MALLOC, 24, 0, 0);
    const uint64_t slabs = call(host, MALLOC, 3 << 20, 0, 0);
    NOTE(small != NULL && (next >= small + 24 || small >= next + 24));
    NOTE(slabs != 0 && slabs % (2 << 20) == 0);
    begin(host, FREE);
    send_words(host, slabs, 0, 0);
    NOTE(call(host, MALLOC, 4 << 20, 0, 0) == slabs);
    NOTE(call(host, MALLOC, 1ULL << 50, 0, 0) == 0 && call(host, MALLOC, -1, 0, 0) == 0);
    begin(host, FREE);
    send_words(host, 0, 0, 0);
    small[23] = 5;
    NOTE((int64_t)small);
    begin(host, FREE);
    send_words(host, (uint64_t)next, 0, 0);
  })
  char* block = (char*)results[4];
#pragma omp target is_device_ptr(block)
  results[4] = block[23];
  CHECK_RESULTS(1, 1, 1, 1, 5);
}

static uint64_t add_up(void* data) { return ((int*)data)[0] + ((int*)data)[19]; }

static void call_on_host(uint64_t function) {
  REGION({
    const int numbers[20] = {40, [19] = 2};
    begin_opcode(host, version == 19 ? HOST_CALL : 0x6f000000);
    send_bytes(host, (const char*)numbers, sizeof numbers);
    send_words(host, function, 0, 0);
    NOTE(*receive(host));
  })
  CHECK_RESULTS(42);
}

CASE(host_call) { call_on_host((uint64_t)add_up); }
CASE(host_call_of_data) { call_on_host((uint64_t)&case_count); }

// A callback's port, as LLVM 23 has it.
struct HostPort {
  struct Client23* process;
  uint64_t host_lanes;
  uint32_t lanes, index, out;
  _Bool has_just_received, owns;
};

static int offers;
static uint32_t decline(void* port, uint32_t lanes) { return ++offers, 0x1001; }
static uint32_t refuse(void* port, uint32_t lanes) { return 0x1000; }

// Doubles a number, receives another, and leaves it to the runtime to hand the port back.
static int64_t last_word;
static uint32_t serve_our_own(void* opaque, uint32_t lanes) {
  struct HostPort* port = opaque;
  const struct Ports at = port->process->ports;
  if ((at.header[port->index].opcode & 0xffff) != OUR_OWN) return 0x1001;
  CHECK(lanes == port->lanes && lanes >= 32 && port->owns && !port->has_just_received);
  uint64_t* packet = &at.packet[port->index * lanes * 8];
  packet[0] *= 2;
  __atomic_store_n(&at.outbox[port->index], port->out ^= 1, __ATOMIC_RELEASE);
  while (__atomic_load_n(&at.inbox[port->index], __ATOMIC_ACQUIRE) == port->out) usleep(50);
  last_word = packet[0];
  port->has_just_received = 1;
  return 0;
}

[[gnu::weak]] void __tgt_register_rpc_callback(uint32_t (*callback)(void*, uint32_t));

static void make_our_own_request(void) {
  REGION({
    NOTE(call(host, OUR_OWN, 21, 0, 0));
    send_words(host, 7, 0, 0);
    NOTE(call(host, FERROR, 2, 0, 0) + 1);
  })
  CHECK_RESULTS(42, 1);
}

CASE(callbacks) {
  __tgt_register_rpc_callback(decline);
  __tgt_register_rpc_callback(decline);
  __tgt_register_rpc_callback(serve_our_own);
  make_our_own_request();
  CHECK_EQUAL(last_word, 7);
  CHECK_EQUAL(offers, 2);
}

CASE(failing_callback) {
  __tgt_register_rpc_callback(refuse);
  make_our_own_request();
}

CASE(unknown_opcode) { make_our_own_request(); }

// As in LLVM's libc, the kernel ends without waiting for the host to read the status.
static void end_with(int request) {
  printf("buffered on the host\n");
  REGION({
    call(host, request, 0, 0, 0);
    send_words(host, 42, 0, 0);
  })
}

CASE(exits) { end_with(EXIT); }
CASE(aborts) { end_with(ABORT); }

static void send_one_packet(int request, uint64_t lanes, uint64_t first, uint64_t second){REGION({
  begin(host, request);
  host->at.header->lanes = lanes;
  send_words(host, first, second, 0);
  receive(host);
})}

CASE(huge_write) {
  send_one_packet(WRITE_STDOUT, 1, -1, 0);
}
CASE(huge_read) { send_one_packet(FREAD, 1, 1ULL << 40, 1); }
CASE(no_lanes) { send_one_packet(NOTHING, 0, 0, 0); }
CASE(bad_stream) { send_one_packet(FCLOSE, 1, 0x1000, 0); }
CASE(bad_free) { send_one_packet(FREE, 1, 0x1000, 0); }

// Runs after the driver's exit handler, which may have shut it down and unmapped the ports.
static void wait_for_servers_if_driver_is_gone(void) {
  if (omp_target_alloc(1 << 20, 0) != NULL) return;
  while (count_server_threads() > 0) usleep(1000);
  puts("the servers have ended");
}

CASE(outlives_the_driver) {
  atexit(wait_for_servers_if_driver_is_gone);
  send_one_packet(NOTHING, 1, 0, 0);
}

// The child has no server thread for its exit to wait for.
CASE(forks) {
  send_one_packet(NOTHING, 1, 0, 0);
  if (fork() == 0) exit(5);
  int status = 0;
  CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 5);
}
