// Plugins that are built outside Baton: today's example, and the one of the first release.
#include <regex>

#include "test/plugins/rig.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

TEST(ExternalPlugins, RunAnOpenMpProgram) {
  if (const auto why = regions.missing(); !why.empty()) GTEST_SKIP() << why;
  for (const char* name : {"example", "version1"})
    for (const char* kind : {"scalar", "small_arrays", "large_arrays"})
      expect_pass(regions.on_baton(external_plugin_path(name), {kind, "3"}));
}

// Running the old plugin shows only the fields and methods that it uses.
TEST(ExternalPlugins, TheVersion1HeadersDeclareWhatWasReleased) {
  const auto code_of = [](const std::string& path) {
    const std::string text = read_file(source_dir() + path);
    EXPECT_NE(text, "") << path;
    return std::regex_replace(text, std::regex(R"((\s|//.*)+)"), " ");
  };
  for (const std::string header : {"/baton/batch.h", "/baton/plugin.h", "/baton/result.h"})
    EXPECT_EQ(code_of("/include" + header), code_of("/test/plugins/version1" + header));
}

}  // namespace
}  // namespace baton::test
