// A program with the shared libraries that the dynamic loader would give it.
#pragma once

#include "tools/program/program_file.h"
#include "tools/system/process.h"

namespace baton::tools {

struct LinkedLibrary {
  std::string name;  // As it was asked for.
  std::string path;  // Empty if the loader does not find it.

  std::string folder() const { return path.substr(0, path.rfind('/')); }
};

// A file that carries device code.
struct Carrier {
  ProgramFile file;
  std::vector<OffloadImage> images;
};

class LinkedProgram {
 public:
  // Runs none of the program's code. A script, or any other file that is no ELF program, has no
  // libraries. What a program opens with dlopen cannot be seen.
  static Result<LinkedProgram> inspect(const std::string& path, const Variables& variables);

  // The libraries that are some libomptarget.
  std::vector<LinkedLibrary> runtimes() const;

  // The program and those of its libraries that hold images.
  Result<std::vector<Carrier>> carriers() const;

  // Fails, with the cause and its remedy, if the program offloads through anything but Baton.
  Result<> check_reaches_baton() const;

 private:
  std::vector<ProgramFile> files() const;
  Failure explain_other_runtime(const LinkedLibrary& runtime) const;

  std::optional<ProgramFile> program_;
  std::vector<LinkedLibrary> libraries_;
};

}  // namespace baton::tools
