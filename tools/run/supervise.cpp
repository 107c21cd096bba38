#include "tools/run/supervise.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "common/base/report.h"
#include "tools/system/exit_status.h"

namespace baton::tools {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// The terminal sends these to the program as well.
bool came_from_keyboard(const siginfo_t& signal) {
  return signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
}

Ending forward_signals_until_end(pid_t child, const sigset_t& awaited) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&awaited, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    if (!came_from_keyboard(signal)) kill(child, signal.si_signo);
  }
  return WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)} : Ending{WEXITSTATUS(status)};
}

}  // namespace

Result<Ending> supervise(const Invocation& invocation) {
  const sigset_t awaited =
      set_of({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU});
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &awaited, &inherited_mask);
  // While SIGCHLD is ignored, a child's status is thrown away.
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) return fail("cannot start a process: {}", std::strerror(errno));
  if (child > 0) return forward_signals_until_end(child, awaited);

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGCHLD, inherited_action);
  sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
  report("error: " + execute(invocation).message);
  _exit(exit_status::not_executable);
}

void die_of(int signal) {
  prctl(PR_SET_DUMPABLE, 0);  // Our core file would replace the program's.
  std::signal(signal, SIG_DFL);
  const sigset_t set = set_of({signal});
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  raise(signal);
  _exit(exit_status::of_signal(signal));
}

}  // namespace baton::tools
