// What the tests of the CUDA plugin and simulator share.
#pragma once

#include <gtest/gtest.h>

#include "baton/v2/plugin.h"
#include "test/support/process.h"

namespace baton::test {

inline constexpr const char* no_toolkit = "no CUDA toolkit: run scripts/toolchains cuda";

inline Image as_image(const std::string& bytes) { return std::as_bytes(std::span(bytes)); }

// The cubin of kernels.cpp, whose twin is part of this program. Empty without a toolkit.
std::string kernels_cubin();

// The full name of the kernel in that function of kernels.cpp.
std::string kernel_name(const std::string& function);

// The same cubin, labelled as toolkits before CUDA 13 do.
std::string in_old_format(std::string cubin);

// Runs one of the toolkit's programs. In its arguments, INPUT and OUTPUT stand for files that hold
// `input` and the result.
std::string run_toolkit(const std::string& tool, std::vector<std::string> arguments,
                        const std::string& input);

// The simulator reads its settings once, and stops the process at a broken rule. So a test that
// uses it runs again in a process of its own, where this returns nothing; here it gets the outcome.
std::optional<Outcome> rerun_alone(const Environment& settings = {});

// Begins such a test. It passes if its own process does.
#define RUN_ALONE(...)                                     \
  if (kernels_cubin().empty()) GTEST_SKIP() << no_toolkit; \
  if (const auto outcome = rerun_alone({__VA_ARGS__})) {   \
    EXPECT_EQ(outcome->status, 0) << *outcome;             \
    return;                                                \
  }

// One of the simulator's totals so far.
std::uint64_t counted(const char* key);

// The simulator's export of that name.
void* driver_symbol(const char* name);

template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(driver_symbol(name))(arguments...);
}

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "" : result.error().message;
}

// Throws on failure, which fails the test with the message.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return detail::take_value(std::move(result));
}

testing::AssertionResult has(const std::string& text, const std::string& part);

}  // namespace baton::test
