// A file without a name, for what a child process writes. Nothing is left to clean up.
#pragma once

#include <string>

#include "baton/result.h"
#include "tools/system/file_descriptor.h"

namespace baton::tools {

class MemoryFile {
 public:
  static Result<MemoryFile> create();

  int descriptor() const { return file_.get(); }

  // A name by which this user's other processes can open it.
  std::string path() const;

  std::string contents() const;

 private:
  explicit MemoryFile(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
};

}  // namespace baton::tools
