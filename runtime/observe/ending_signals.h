// The signals with which batch systems and users end a job. By default they kill the process
// before any exit handler runs.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace baton::observe {

// Calls `last_act` before such a signal takes its default action. It runs in a signal handler.
template <void (*last_act)()>
class EndingSignals {
 public:
  // Leaves alone each signal that the program handles or ignores. The program may still do so
  // later, which replaces our handler.
  static void watch() {
    if (getpid() == 1) return;  // The default action is then to ignore them.
    struct sigaction ours = {};
    ours.sa_handler = handle;
    ours.sa_flags = SA_RESTART | SA_ONSTACK;
    sigfillset(&ours.sa_mask);
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2})
      if (handler_of(number) == SIG_DFL) sigaction(number, &ours, nullptr);
  }

 private:
  static sighandler_t handler_of(int number) {
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    return action.sa_handler;
  }

  static void handle(int number) {
    // The program's own handler may call the one that it replaced, and expect to go on afterwards.
    if (handler_of(number) != handle) return;
    const int interrupted_errno = errno;
    last_act();
    std::signal(number, SIG_DFL);
    std::raise(number);  // Arrives as this handler returns.
    errno = interrupted_errno;
  }
};

}  // namespace baton::observe
