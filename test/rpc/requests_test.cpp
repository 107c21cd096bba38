// The server's answers to each request of LLVM's GPU libc, on both GPU plugins.
#include <csignal>

#include "test/support/expect.h"

namespace baton::test {
namespace {

const Program requests{"requests"};

struct Client {
  std::string plugin, target, version;
};

class Requests : public testing::TestWithParam<Client> {
 protected:
  void SetUp() override {
    if (const auto why = requests.missing(GetParam().target); !why.empty()) GTEST_SKIP() << why;
  }

  static Command request(const std::string& name) {
    return requests.on_baton(GetParam().plugin, {name}).with({{"RPC_VERSION", GetParam().version}});
  }
};

TEST_P(Requests, ReachFiles) {
  const TemporaryFolder folder;
  expect_pass(request("files").with({{"FOLDER", folder.path()}}));
}

TEST_P(Requests, Print) { EXPECT_EQ(expect_pass(request("prints")).out, "1 2.5 three\nPASS\n"); }

TEST_P(Requests, AllocateWithoutWaitingForTheKernel) {
  const Counts counts = expect_pass(request("heap")).counts;
  EXPECT_EQ(counts.at("frees"), 0);
}

TEST_P(Requests, CallTheProgram) {
  expect_pass(request("host_call"));
  expect_pass(request("callbacks"));
}

TEST_P(Requests, EndTheProcess) {
  EXPECT_EQ(expect_end(request("exits"), 42).out, "buffered on the host\n");
  expect_end(request("aborts"), 128 + SIGABRT, {"buffered on the host", "a kernel called abort"});
}

TEST_P(Requests, LeaveAForkedChildAlone) { expect_pass(request("forks")); }

TEST_P(Requests, ThatAreBadEndWithTheirCause) {
  const bool is_19 = GetParam().version == "19";
  expect_end(request("unknown_opcode"), 1,
             {is_19 ? "opcode 0x1234 through __llvm_libc_rpc_client"
                    : "opcode 0x63001234 through __llvm_rpc_client",
              "knows that opcode"});
  for (const auto& [name, cause] :
       {std::pair("failing_callback", "a callback failed with status 0x1000"),
        {"host_call_of_data", "which is no function of the host's"},
        {"huge_write", "wants to move 18446744073709551615 bytes"},
        {"huge_read", "wants to move 1099511627776 bytes"},
        {"no_lanes", "the mask of lanes is 0x0"},
        {"bad_stream", "0x1000 is not an open stream"},
        {"bad_free", "free of 0x1000"}})
    expect_end(request(name), 1, {cause});
}

INSTANTIATE_TEST_SUITE_P(Rpc, Requests,
                         testing::Values(Client{"amdgpu", "gfx90a", "19"},
                                         Client{"amdgpu", "gfx90a", "23"},
                                         Client{"cuda", "sm_90", "19"},
                                         Client{"cuda", "sm_90", "23"}),
                         [](const auto& row) { return row.param.plugin + row.param.version; });

// Of the simulated drivers, only this one unmaps pinned memory as it shuts down.
TEST(Servers, SurviveTheCudaDriversExitHandler) {
  if (const auto why = requests.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const Command command = requests.on_baton("cuda", {"outlives_the_driver"});
  for (int seed = 1; seed < 50; ++seed) {
    const Outcome outcome = expect_pass(
        command.with({{"RPC_VERSION", "19"}, {"BATON_SIM_SEED", std::to_string(seed)}}));
    if (contains(outcome.out, "the servers have ended") || HasFailure()) return;
  }
  FAIL() << "no seed shut the driver down";
}

}  // namespace
}  // namespace baton::test
