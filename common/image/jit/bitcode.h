// What LLVM bitcode says about itself, read without LLVM.
#pragma once

#include <string>

#include "baton/elf.h"

namespace baton::jit {

struct BitcodeInfo {
  std::string producer;  // "LLVM19.1.7".
  std::string triple;
  std::string processor;  // That of its functions: "gfx90a", "sm_90", "x86-64". May be empty.
  std::string features;   // Those of all its functions, each followed by a comma: "+ptx85,+sm_90,".

  // The major version in `producer`, or 0.
  int llvm_version() const;
};

// Reads only the start of the module. The bytes may be anything.
Result<BitcodeInfo> inspect_bitcode(Bytes bitcode);

}  // namespace baton::jit
