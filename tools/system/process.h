// Starting other programs. Arguments go to the kernel as they are: there is never a shell.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "baton/result.h"

namespace baton::tools {

using Variables = std::map<std::string, std::string, std::less<>>;

Variables current_variables();

// Empty if the variable is unset.
std::string value_of(const Variables& variables, std::string_view name);

// Keeps empty parts. Empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);

// The file that a shell would run for the name. A name with a slash need only exist.
Result<std::string> find_program(const std::string& name);

struct Invocation {
  std::string path;
  std::vector<std::string> arguments;  // The first is the program's name.
  Variables variables;
};

// Replaces this process. Returns only if that failed.
Error execute(const Invocation& invocation);

struct Finished {
  int status = 0;  // The exit status, or 128 + the signal that ended it.
  double seconds = 0;
  std::string out;
  std::string err;
};

// Runs a program to its end, with empty input.
Result<Finished> run_and_wait(const Invocation& invocation);

// Calls the function in a child process that has these variables. A GPU driver that it starts
// thereby leaves nothing behind for a program that this process goes on to execute.
Result<std::string> ask_child(const Variables& variables,
                              const std::function<Result<std::string>()>& function);

}  // namespace baton::tools
