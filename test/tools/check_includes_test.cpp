// scripts/check-includes, on a small made-up tree.
#include <filesystem>

#include "test/support/expect.h"

namespace baton::test {
namespace {

class CheckIncludes : public testing::Test {
 protected:
  CheckIncludes() {
    add("scripts/layers.txt", "# Comment\napp  tool\ninclude\n\napp/top\napp/bottom\n");
    for (const char* path : {"app/top/t.h", "app/bottom/b.h", "tool/x.h", "include/baton/i.h"})
      add(path, "#include <vector>\n");
  }

  void add(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = root.path() + '/' + path;
    std::filesystem::create_directories(file.parent_path());
    write_file(file, text);
  }

  void expect(int status, const Phrases& phrases = {}) const {
    expect_end({source_dir() + "/scripts/check-includes", {root.path()}}, status, phrases);
  }

  const TemporaryFolder root;
};

TEST_F(CheckIncludes, AllowsThoseThatPointDown) {
  add("app/top/t.cpp", "#include \"t.h\"\n#include \"app/bottom/b.h\"\n#include <baton/i.h>\n");
  add("tool/inner/y.cpp", "#include \"tool/x.h\"\n");
  expect(0);
}

TEST_F(CheckIncludes, RefusesThoseThatPointUpOrSideways) {
  add("app/bottom/b.cpp", "\n#include \"app/top/t.h\"\n#  include \"../top/t.h\"\n");
  add("tool/x.cpp", "#include <app/bottom/b.h>\n");
  add("include/baton/j.h", "#include \"tool/x.h\"\n");
  expect(1, {"app/bottom/b.cpp:2: includes app/top/t.h, but app/bottom must not depend on app/top",
             "b.cpp:3:", "tool must not depend on app", "include must not depend on tool"});
}

TEST_F(CheckIncludes, KeepsTheListComplete) {
  add("app/new/n.cpp", "#include \"app/bottom/b.h\"\n");
  std::filesystem::remove_all(root.path() + "/tool");
  expect(1, {"app/new is not in scripts/layers.txt", "there is no tool"});
}

}  // namespace
}  // namespace baton::test
