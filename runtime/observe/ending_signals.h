// The signals with which batch systems and users end a job. By default they kill the process
// before any exit handler runs.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace baton::observe {

inline sighandler_t handler_of(int signal_number) {
  struct sigaction action = {};
  sigaction(signal_number, nullptr, &action);
  return action.sa_handler;
}

template <void (*last_act)()>
void end_by_signal(int number) {
  // The program's own handler may call the one that it replaced, and expect to go on afterwards.
  if (handler_of(number) != end_by_signal<last_act>) return;
  const int interrupted_errno = errno;
  last_act();
  std::signal(number, SIG_DFL);
  std::raise(number);  // Arrives as this handler returns.
  errno = interrupted_errno;
}

// Calls `last_act`, in a handler, before such a signal takes its default action. Leaves alone each
// one that the program handles or ignores. The program may still do so later, which replaces ours.
template <void (*last_act)()>
void watch_ending_signals() {
  if (getpid() == 1) return;  // The default action is then to ignore them.
  struct sigaction ours = {};
  ours.sa_handler = end_by_signal<last_act>;
  ours.sa_flags = SA_RESTART | SA_ONSTACK;
  sigfillset(&ours.sa_mask);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2})
    if (handler_of(number) == SIG_DFL) sigaction(number, &ours, nullptr);
}

}  // namespace baton::observe
