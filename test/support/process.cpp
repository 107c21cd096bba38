#include "test/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <ostream>
#include <system_error>

#include "test/support/counts.h"

namespace baton::test {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> assignments(const Environment& environment) {
  std::vector<std::string> words;
  words.reserve(environment.size());
  for (const auto& [name, value] : environment) words.push_back((name + '=').append(value));
  return words;
}

std::string command_line(const Command& command) {
  std::string line;
  for (const std::string& word : assignments(command.environment)) line += word + ' ';
  line += command.program;
  for (const std::string& word : command.arguments) line += ' ' + word;
  return line;
}

// Many tests abort on purpose, and a core of a simulated device is huge. Programs inherit the
// limit: changing it from outside would race with a sanitizer's start-up, which reads and rewrites
// it.
void turn_core_files_off() {
  rlimit core{};
  getrlimit(RLIMIT_CORE, &core);
  core.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &core);
}

// The program leads a process group, so that the time limit ends its children too.
pid_t start(const Command& command, const std::string& folder) {
  Environment environment = command.environment;
  if (const char* path = std::getenv("PATH")) environment.emplace("PATH", path);
  environment.emplace("BATON_SIM_STATS", folder + "/counts");
  environment.emplace("BATON_CACHE_DIR", folder + "/cache");
  // Two runs of mpirun would race to create and remove the same folder.
  environment.emplace("OMPI_MCA_orte_tmpdir_base", folder);
  std::vector<std::string> variables = assignments(environment);
  std::vector<std::string> words = command.arguments;
  words.insert(words.begin(), command.program);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
  constexpr int create = O_WRONLY | O_CREAT | O_APPEND;
  posix_spawn_file_actions_addopen(&files, 1, (folder + "/out").c_str(), create, 0600);
  posix_spawn_file_actions_addopen(&files, 2, (folder + "/err").c_str(), create, 0600);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  turn_core_files_off();
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.program.c_str(), &files, &attributes,
                                 null_terminated(words).data(), null_terminated(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), command.program);
  return child;
}

void wait_for(pid_t child, int limit_seconds, Outcome& outcome) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(limit_seconds);
  constexpr useconds_t pause_microseconds = 2000;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (!outcome.timed_out && std::chrono::steady_clock::now() > deadline) {
      outcome.timed_out = true;
      kill(-child, SIGKILL);
    }
    usleep(pause_microseconds);
  }
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

Command Command::with(const Environment& settings) const {
  Command changed = *this;
  for (const auto& [name, value] : settings) changed.environment[name] = value;
  return changed;
}

bool Outcome::passed() const { return status == 0 && out.find("PASS") != std::string::npos; }

bool is_on_path(const std::string& program) {
  return run({"sh", {"-c", "command -v \"$0\"", program}}).status == 0;
}

Outcome run(const Command& command) {
  const TemporaryFolder folder;
  Outcome outcome{.command_line = command_line(command)};
  wait_for(start(command, folder.path()), command.limit_seconds, outcome);
  outcome.out = read_file(folder.path() + "/out");
  outcome.err = read_file(folder.path() + "/err");
  outcome.counts = parse_counts(read_file(folder.path() + "/counts"));
  return outcome;
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  stream << outcome.command_line << '\n';
  if (outcome.timed_out) stream << "ran out of time, ";
  return stream << "status " << outcome.status << '\n' << outcome.out << outcome.err;
}

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() / "baton-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace baton::test

// For the test executables. GCC 12's leak check crashes on the thread-local storage of a library
// from dlopen, and its ThreadSanitizer sleeps for a second at exit.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "intercept_tls_get_addr=0";
}

extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "ignore_noninstrumented_modules=1:die_after_fork=0:atexit_sleep_ms=0";
}
