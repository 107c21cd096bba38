// A cache, a temporary directory and a compiler that counts its runs, all of one test's own.
#pragma once

#include <string>
#include <vector>

#include "common/image/jit/entry.h"
#include "test/support/offload.h"

namespace baton::test {

inline const Program sum{"jit_sum"};
inline const Program sum_doubled{"libjit_sum_doubled.so"};

class JitRig {
 public:
  JitRig();

  std::string path(const std::string& name) const { return folder_.path() + '/' + name; }
  std::string cache() const { return path("cache"); }
  std::string temporaries() const { return path("tmp"); }

  // Commands with this cache and this compiler.
  Command start(const Program& program = sum, const std::string& plugin = "host",
                const std::vector<std::string>& arguments = {}) const;
  Command start_with_disk_fault(const std::string& fault) const;
  Command baton_cache(std::vector<std::string> arguments) const;

  // The compiler is a shell script that runs these lines, and then clang 19. Its last argument, the
  // output file, is in $output.
  void set_compiler(const std::string& lines) const;
  int compiles() const;

  // Runs `baton cache warm`, and gives the entry's path. Throws if that fails.
  std::string warm(const Program& program, const std::string& architecture = "x86_64",
                   const Environment& settings = {}) const;

  // The paths of the cache's files with that ending.
  std::vector<std::string> files(const std::string& suffix = "") const;

 private:
  Environment settings() const;

  TemporaryFolder folder_;
};

void make_older(const std::string& path, int seconds);

// Throws unless the file is a sound entry.
jit::Entry read_entry(const std::string& path);

}  // namespace baton::test
