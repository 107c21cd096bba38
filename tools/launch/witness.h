// Finds out which runtimes a program really used. That cannot be known beforehand of a script, or
// of a program that opens its offload code later.
#pragma once

#include "tools/system/process.h"
#include "tools/system/temporary_folder.h"

namespace baton::tools {

// One program or library whose offload code reached a runtime.
struct RuntimeUse {
  std::string program;
  std::string runtime;      // Its path.
  std::string search_path;  // LD_LIBRARY_PATH, as that process had it.

  bool is_baton() const;

  // How it came by this runtime in place of Baton, and what to change.
  Failure explain_other_runtime() const;
};

class Witness {
 public:
  // Sets variables under which a process, and those that it starts, note the runtimes that they
  // use. The notes last as long as this object.
  static Result<Witness> attach(Variables& variables);

  std::vector<RuntimeUse> uses() const;

 private:
  explicit Witness(TemporaryFolder folder) : folder_(std::move(folder)) {}
  std::string log_path() const { return folder_.path() + "/log"; }

  TemporaryFolder folder_;
};

// Whether it takes a witness to know which runtime the invocation uses.
Result<bool> needs_witness(const Invocation& invocation);

// The causes that there may be if a witness saw nothing.
Failure explain_no_runtime(const std::string& program);

}  // namespace baton::tools
