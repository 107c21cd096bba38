#include "common/rpc/process_end.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "common/base/report.h"

namespace baton::rpc {
namespace {

constinit std::atomic<bool> host_is_exiting = false;
constinit std::atomic<bool> kernel_is_exiting = false;
constinit std::atomic<int> exit_delays = 0;

void wait_for_servers() {
  host_is_exiting = true;
  const auto start = std::chrono::steady_clock::now();
  while (kernel_is_exiting ||
         (exit_delays > 0 && std::chrono::steady_clock::now() - start < std::chrono::seconds(1)))
    wait_briefly(start);
}

}  // namespace

// The driver has started by now, so this handler runs before its own.
ExitDelay::ExitDelay() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    std::atexit(wait_for_servers);
    pthread_atfork(nullptr, nullptr, [] { exit_delays = 0, kernel_is_exiting = false; });
  });
  ++exit_delays;
}

ExitDelay::~ExitDelay() { --exit_delays; }

bool exit_has_begun() { return host_is_exiting; }

// The status comes in a last packet, after which the kernel ends without waiting for the host. So
// the thread that launched it may go on for a moment. It must neither print nor exit by itself.
Result<> serve_exit(Port& port) {
  kernel_is_exiting = true;
  run_last_act();
  flockfile(stdout);
  flockfile(stderr);
  BATON_TRY(port.send(BATON_TRY(port.receive())));
  const auto status = static_cast<int>(BATON_TRY(port.receive()).front()[0]);
  fcloseall();  // Flushes as exit does, without waiting for a thread that is reading its input.
  _exit(status);
}

void serve_abort() {
  report("a kernel called abort");
  run_last_act();
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  std::abort();
}

}  // namespace baton::rpc
