// Finds a clang that can read some bitcode, and runs it.
#pragma once

#include "common/base/settings.h"
#include "common/image/jit/recipe.h"

namespace baton::jit {

// When the time limit would end for work that starts now.
std::chrono::steady_clock::time_point deadline_from_now(const JitSettings& settings);

// The path of the user's choice, or else of the oldest clang on PATH that is no older than the
// bitcode.
Result<std::string> find_compiler(const BitcodeInfo& bitcode, const JitSettings& settings);

// Gives an ELF file or PTX. The error holds what the compiler said. `while_waiting` is called a few
// times a second.
Result<std::string> compile_and_wait(const std::string& compiler, Bytes bitcode,
                                     const Recipe& recipe, const JitSettings& settings,
                                     const std::function<void()>& while_waiting);

}  // namespace baton::jit
