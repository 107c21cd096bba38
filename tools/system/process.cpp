#include "tools/system/process.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "tools/system/exit_status.h"
#include "tools/system/memory_file.h"

namespace baton::tools {
namespace {

bool is_executable_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The body's result is the child's exit status. No exit handler runs.
Result<int> fork_and_wait(const std::function<int()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) return fail("cannot start a process: {}", std::strerror(errno));
  if (child == 0) _exit(body());
  int status = 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR) return fail("cannot wait for a process: {}", std::strerror(errno));
  return WIFEXITED(status) ? WEXITSTATUS(status) : exit_status::of_signal(WTERMSIG(status));
}

void write_text(const MemoryFile& file, const std::string& text) {
  dprintf(file.descriptor(), "%s", text.c_str());
}

}  // namespace

Variables current_variables() {
  Variables variables;
  for (char** entry = environ; *entry; ++entry)
    if (const char* equals = std::strchr(*entry, '='))
      variables.emplace(std::string(*entry, equals - *entry), equals + 1);
  return variables;
}

std::string value_of(const Variables& variables, std::string_view name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

Result<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (access(name.c_str(), F_OK) == 0) return name;
    return fail("{}: {}", name, std::strerror(errno));
  }
  const char* search_path = std::getenv("PATH");
  for (const std::string& folder : split(search_path ? search_path : "/bin:/usr/bin", ':')) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_executable_file(path)) return path;
  }
  if (is_executable_file(name)) return fail("{0} is not on PATH; write ./{0}", name);
  return fail("\"{}\" is not on PATH", name);
}

Error execute(const Invocation& invocation) {
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> variables;
  variables.reserve(invocation.variables.size());
  for (const auto& [name, value] : invocation.variables)
    variables.push_back(fmt::format("{}={}", name, value));
  execve(invocation.path.c_str(), pointers_to(arguments).data(), pointers_to(variables).data());
  return {fmt::format("cannot execute {}: {}", invocation.path, std::strerror(errno))};
}

Result<Finished> run_and_wait(const Invocation& invocation) {
  const MemoryFile out = BATON_TRY(MemoryFile::create());
  const MemoryFile err = BATON_TRY(MemoryFile::create());
  const MemoryFile obstacle = BATON_TRY(MemoryFile::create());
  const auto start = std::chrono::steady_clock::now();
  const int status = BATON_TRY(fork_and_wait([&] {
    const FileDescriptor no_input(open("/dev/null", O_RDONLY | O_CLOEXEC));
    dup2(no_input.get(), STDIN_FILENO);
    dup2(out.descriptor(), STDOUT_FILENO);
    dup2(err.descriptor(), STDERR_FILENO);
    write_text(obstacle, execute(invocation).message);
    return exit_status::not_executable;
  }));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (const std::string message = obstacle.contents(); !message.empty()) return fail("{}", message);
  return Finished{status, elapsed.count(), out.contents(), err.contents()};
}

Result<std::string> ask_child(const Variables& variables,
                              const std::function<Result<std::string>()>& function) {
  const MemoryFile reply = BATON_TRY(MemoryFile::create());
  const int status = BATON_TRY(fork_and_wait([&] {
    clearenv();
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    const Result<std::string> answer = function();
    write_text(reply, answer ? *answer : answer.error().message);
    return answer ? exit_status::success : exit_status::failure;
  }));
  std::string text = reply.contents();
  if (status == exit_status::success) return text;
  if (text.empty()) return fail("the process that looks at the GPUs ended with status {}", status);
  return fail("{}", text);
}

}  // namespace baton::tools
