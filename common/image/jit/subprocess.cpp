#include "common/image/jit/subprocess.h"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "common/image/jit/file.h"

namespace baton::jit {
namespace {

constexpr std::size_t max_output_bytes = 8192;
constexpr std::chrono::milliseconds call_back_period{200};

// A preloaded profiler is meant for this program, and clang's overrides would evade the cache key.
constexpr std::string_view withheld_variables[] = {
    "LD_PRELOAD=", "CCC_OVERRIDE_OPTIONS=", "TMPDIR="};

std::vector<std::string> child_environment(const std::string& temporary_directory) {
  std::vector<std::string> variables = {"TMPDIR=" + temporary_directory};
  for (char** row = environ; row && *row; ++row) {
    const std::string_view variable = *row;
    const auto is_this = [&](std::string_view name) { return variable.starts_with(name); };
    if (std::ranges::none_of(withheld_variables, is_this)) variables.emplace_back(variable);
  }
  return variables;
}

std::vector<char*> as_argv(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

// The child leads a process group, so that its own children can be killed with it. It gets default
// signal handling: with SIGCHLD ignored, clang could not wait for its linker.
Result<pid_t> spawn(const Subprocess& subprocess, const File& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const auto variables = child_environment(subprocess.temporary_directory);
  pid_t child = 0;
  const int error = posix_spawn(&child, subprocess.words[0].c_str(), &actions, &attributes,
                                as_argv(subprocess.words).data(), as_argv(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return fail("cannot start {}: {}", subprocess.words[0], std::strerror(error));
  return child;
}

// Waits that long at most, and closes the pipe at its end. True if there may be more at once.
bool collect_output(File& pipe, std::chrono::milliseconds patience, std::string& output) {
  pollfd wanted{pipe.descriptor(), POLLIN};
  if (poll(&wanted, 1, patience.count()) <= 0) return false;
  char buffer[4096];
  const ssize_t count = read(pipe.descriptor(), buffer, sizeof buffer);
  if (count == 0 || (count < 0 && errno != EINTR)) (void)pipe.close();
  if (count <= 0) return false;
  output.append(buffer, std::min<std::size_t>(count, max_output_bytes - output.size()));
  return output.size() < max_output_bytes;
}

bool has_ended(pid_t child, SubprocessOutcome& outcome) {
  using enum SubprocessOutcome::End;
  int status = 0;
  const pid_t found = waitpid(child, &status, WNOHANG);
  if (found != child) return found < 0 && errno == ECHILD;
  outcome.end = WIFEXITED(status) ? exited : signalled;
  outcome.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
  return true;
}

}  // namespace

Result<SubprocessOutcome> run_and_wait(const Subprocess& subprocess) {
  using namespace std::chrono_literals;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return fail("cannot start {}: {}", subprocess.words[0], std::strerror(errno));
  File pipe(ends[0]);
  const pid_t child = BATON_TRY(spawn(subprocess, File(ends[1])));

  // The end of the pipe is only a hint: another thread's fork may hold it open.
  SubprocessOutcome outcome;
  auto next_call_back = std::chrono::steady_clock::now() + call_back_period;
  while (!has_ended(child, outcome)) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= subprocess.deadline) {
      kill(-child, SIGKILL);
      TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
      outcome.end = SubprocessOutcome::End::timed_out;
      break;
    }
    if (now >= next_call_back && subprocess.while_waiting) {
      subprocess.while_waiting();
      next_call_back = now + call_back_period;
    }
    collect_output(pipe, pipe ? call_back_period : 1ms, outcome.output);
  }
  while (collect_output(pipe, 0ms, outcome.output)) continue;
  return outcome;
}

}  // namespace baton::jit
