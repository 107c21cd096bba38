// A thread waits for another's copies at most, and outlasts a request to cancel it.
#include <gtest/gtest.h>

#include "test/support/expect.h"

namespace baton::test {
namespace {

class Threads : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    if (const auto why = program_.missing(GetParam().second); !why.empty()) GTEST_SKIP() << why;
  }

  [[nodiscard]] Command command(const char* name) const {
    return program_.on_baton(GetParam().first, {name});
  }

 private:
  const Program program_{"threads"};
};

// The simulated CUDA driver runs one kernel at a time.
using ConcurrentKernels = Threads;

TEST_P(ConcurrentKernels, ThatShareDataRunSideBySide) {
  expect_pass(command("kernels_that_read_new_data_meet"));
  expect_pass(command("kernels_that_write_new_data_meet"));
  expect_pass(command("kernels_that_attach_in_one_array_meet"));
}

TEST_P(Threads, ACancelledThreadFinishesItsOffloadFirst) {
  const TemporaryFolder folder;
  for (const char* name : {"a_cancellation_is_pending_at_the_first_offload",
                           "a_thread_is_cancelled_while_its_kernel_runs"}) {
    expect_pass(command(name));
    expect_pass(command(name).with({{"LIBOMPTARGET_PROFILE", folder.path() + "/trace.json"}}));
  }
}

INSTANTIATE_TEST_SUITE_P(HostAndAmd, ConcurrentKernels,
                         testing::Values(std::pair("host", "x86_64"),
                                         std::pair("amdgpu", "gfx90a")),
                         [](const auto& row) { return row.param.first; });
INSTANTIATE_TEST_SUITE_P(EachPlugin, Threads,
                         testing::Values(std::pair("host", "x86_64"), std::pair("amdgpu", "gfx90a"),
                                         std::pair("cuda", "sm_90")),
                         [](const auto& row) { return row.param.first; });

}  // namespace
}  // namespace baton::test
