// `baton flags`.
#include <filesystem>

#include "test/support/expect.h"

namespace baton::test {
namespace {

std::string flags_with(const std::string& library) {
  return "--start-no-unused-arguments -Xlinker " + library + " --end-no-unused-arguments\n";
}

TEST(Flags, NameTheLibraryForTheCompiler) {
  const std::string stem = lib_dir() + "/device/libbaton-device";
  EXPECT_EQ(expect_end(baton_command({"flags", "--arch", "sm_90,gfx90a:xnack+"}), 0).out,
            flags_with(stem + "19.a"));
  for (const auto& [clang, ending] : {std::pair("20", "20.a"), {"22", "20.a"}, {"23", "23.a"}})
    EXPECT_EQ(expect_end(baton_command({"flags", "--arch", "gfx942", "--clang", clang}), 0).out,
              flags_with(stem + ending));
}

TEST(Flags, AreEmptyWhereNoneAreNeeded) {
  EXPECT_EQ(expect_end(baton_command({"flags", "--arch", "sm_90,x86_64"}), 0).out, "\n");
}

TEST(Flags, MistakesAreNamed) {
  expect_end(baton_command({"flags"}), 2, {"--arch is required"});
  expect_end(baton_command({"flags", "--arch", "mi250"}), 1, {"'mi250' is no architecture"});
  expect_end(baton_command({"flags", "--arch", "gfx90a", "--clang", "18"}), 1, {"19 or later"});
}

TEST(Flags, QuoteAnOddPrefix) {
  const TemporaryFolder folder;
  const std::string prefix = folder.path() + "/it's $here";
  std::filesystem::create_directories(prefix + "/bin");
  std::filesystem::create_directory_symlink(build_dir() + "/lib", prefix + "/lib");
  Command command = baton_command({"flags", "--arch", "gfx90a"});
  std::filesystem::copy_file(command.program, prefix + "/bin/baton");
  command.program = prefix + "/bin/baton";
  EXPECT_EQ(
      expect_end(command, 0).out,
      flags_with('\'' + folder.path() + "/it'\\''s $here/lib/baton/device/libbaton-device19.a'"));
}

}  // namespace
}  // namespace baton::test
