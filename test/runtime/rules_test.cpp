// Corners of OpenMP's rules, in which LLVM's runtime is no guide.
#include <gtest/gtest.h>

#include "test/support/expect.h"

namespace baton::test {
namespace {

class Rules : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    if (const auto why = program_.missing(GetParam().second); !why.empty()) GTEST_SKIP() << why;
  }

  [[nodiscard]] Command command(const char* name) const {
    return program_.on_baton(GetParam().first, {name});
  }

 private:
  const Program program_{"rules"};
};

TEST_P(Rules, NumTeamsOutranksItsVariable) {
  expect_pass(command("num_teams_outranks_its_variable")
                  .with({{"OMP_NUM_TEAMS", "2"}, {"KMP_TEAMS_THREAD_LIMIT", "64"}}));
}

TEST_P(Rules, AHeldAssociationStays) {
  EXPECT_TRUE(expect_pass(command("a_held_association_stays")).says("ompx_hold"));
}

TEST_P(Rules, PresentInAMapperIsChecked) {
  expect_pass(command("present_in_a_mapper_passes"));
  expect_end(command("present_in_a_mapper_fails"), 1, {"`present`"});
}

TEST_P(Rules, ALambdaReachesTheMappedThis) {
  expect_pass(command("a_lambda_reaches_the_mapped_this"));
}

TEST_P(Rules, APointerAndItsArrayAgreeWhileOthersUnmap) {
  expect_pass(command("a_pointer_and_its_array_agree_while_others_unmap"));
}

TEST_P(Rules, StorageIsAlignedLikeItsOriginal) {
  expect_pass(command("storage_is_aligned_like_its_original"));
}

TEST_P(Rules, ConstantsAreNotCopiedBack) {
  expect_pass(command("constants_are_not_copied_back"));
  expect_pass(command("constants_of_a_later_library_are_not_copied_back")
                  .with({{"LIBRARY", build_dir() + "/test/runtime/libconstants.so"}}));
}

TEST_P(Rules, APointerFindsItsSectionBeyondOtherEntries) {
  expect_pass(command("a_pointer_finds_its_section_beyond_other_entries"));
}

TEST(Unmapping, GivesTheHeapBack) {
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer replaces the heap that this measures";
  expect_pass(Program{"rules"}.on_baton("host", {"unmapping_gives_the_heap_back"}));
}

TEST_P(Rules, OffloadCodeMayArriveLate) {
  Command opener = command("");
  opener.program = build_dir() + "/test/runtime/late_opener";
  for (const char* libomp : {"unused", "loaded", "started"}) {
    for (const char* scope : {"local", "global"}) {
      opener.arguments = {toolchain_dir(19) + "/libomp/libomp.so.5", libomp, scope,
                          Program{"liblate_library.so"}.path()};
      expect_pass(opener);
    }
  }
}

TEST(ClosedDescriptors, HarmNeitherLaterImagesNorTheProgramsFiles) {
  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json", own = folder.path() + "/own";
  expect_pass(Program{"rules"}
                  .on_baton("host", {"descriptors_are_closed"})
                  .with({{"LIBOMPTARGET_PROFILE", trace},
                         {"OWN_FILE", own},
                         {"LIBRARY", Program{"liblate_library.so"}.path()}}));
  EXPECT_EQ(read_file(own), "");
  EXPECT_TRUE(contains(read_file(trace), "late_library"));
}

INSTANTIATE_TEST_SUITE_P(EachPlugin, Rules,
                         testing::Values(std::pair("host", "x86_64"), std::pair("amdgpu", "gfx90a"),
                                         std::pair("cuda", "sm_90")),
                         [](const auto& row) { return row.param.first; });

TEST(NewerClangs, BareKernelsAndObjectsWithVirtualFunctionsRun) {
  for (const int clang : {22, 23}) {
    for (const Program& program : {Program{"bare", clang}, Program{"virtual", clang}}) {
      if (const auto why = program.missing("x86_64"); !why.empty()) GTEST_SKIP() << why;
      expect_pass(program.on_baton("host"));
    }
  }
}

}  // namespace
}  // namespace baton::test
