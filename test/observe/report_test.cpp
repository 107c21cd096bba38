// `baton report`, as text and as a page in a real browser.
#include <unistd.h>

#include "test/observe/watched.h"

namespace baton::test {
namespace {

class Report : public testing::Test {
 protected:
  // The page's document once its scripts, and then this one, have run.
  std::string in_browser(const std::string& script) const {
    write_file(page, read_file(page) + "<script>" + script + "</script>");
    Command browser{
        "chromium",
        {"--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--user-data-dir=" + folder.path() + "/browser", "--dump-dom", "file://" + page},
        {{"HOME", folder.path()}}};
    if (geteuid() == 0) browser.arguments.emplace_back("--no-sandbox");
    return expect_end(browser, 0).out;
  }

  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json";
  const std::string page = folder.path() + "/page.html";
};

// The words of the table's row for a place, without its time and share.
std::string row_of(const Outcome& outcome, const std::string& place) {
  for (const std::string& line : split(outcome.out, '\n')) {
    if (!line.ends_with(place)) continue;
    std::string row;
    for (const std::string& word : split(line.substr(line.find('%') + 1), ' '))
      if (!word.empty()) row += word + ' ';
    return row;
  }
  return outcome.out;
}

TEST_F(Report, ALineHasItsTotalsAndAdvice) {
  if (const auto why = watched.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  expect_pass(profiled(trace, "loop", 16, "amdgpu"));
  const Outcome outcome = expect_end(baton_command({"report", trace}), 0,
                                     {"`fresh[0:length]` (2 KiB) is mapped and copied afresh 16"});
  EXPECT_EQ(row_of(outcome, "watched.c:1001"),
            "16 16 32 KiB 32 KiB staged 16 target watched.c:1001 ");
}

TEST_F(Report, ResidentDataGetsNoAdvice) {
  expect_pass(profiled(trace, "every_kind"));
  EXPECT_FALSE(contains(expect_end(baton_command({"report", trace}), 0).out, "\n  - "));
}

TEST_F(Report, NamesMayHoldSemicolons) {
  expect_pass(profiled(trace, "semicolons"));
  expect_end(baton_command({"report", trace}), 0,
             {"a;b.c:30 (target)", R"(`fresh[0:sizeof "];" * 0 + length]` (2 KiB))"});
}

TEST_F(Report, WithoutDebugInformationARegionStillHasItsLine) {
  expect_pass(watched_on_host.on_baton("host", {"loop"}).with({{"LIBOMPTARGET_PROFILE", trace}}));
  expect_end(baton_command({"report", trace}), 0, {"add_one, line 1001", "Compile with -g"});
}

// Users keep their traces, so this file must never change.
TEST_F(Report, Version1StaysReadableAndIsSortedWorstFirst) {
  const Outcome outcome =
      expect_end(baton_command({"report", source_dir() + "/test/observe/version1.json"}), 0);
  EXPECT_EQ(outcome.out, read_file(source_dir() + "/test/observe/version1.txt"));
}

// Baton 0.1 wrote this one, as released.
TEST_F(Report, ATraceOfTheFirstReleaseOpens) {
  const Outcome outcome = expect_end(
      baton_command({"report", source_dir() + "/test/observe/release_0_1.json"}), 0, {"10 calls"});
  EXPECT_EQ(row_of(outcome, "watched.c:92"), "1 0 12 B 4 B direct 2 target watched.c:92 ");
}

TEST_F(Report, ABadTraceIsNamedWithItsFault) {
  expect_pass(profiled(trace, "loop", 10));
  const std::string whole = read_file(trace);
  std::string newer = whole;
  newer.replace(newer.find("\"version\":1"), 11, "\"version\":2");
  const std::map<std::string, std::string> faults = {
      {"", "is empty"},
      {"{\"traceEvents\":[]}", "not a Baton trace"},
      {"hello", "not valid at line 1"},
      {"{\"a\":" + std::string(100'000, '['), "not a Baton trace"},
      {newer, "format version 2"},
      {whole.substr(0, whole.size() - 20), "is cut short; the report covers its 11 whole events"}};
  for (const auto& [text, message] : faults) {
    write_file(trace, text);
    expect_end(baton_command({"report", trace}), 1, {trace, message});
  }
  ASSERT_EQ(truncate(trace.c_str(), off_t{5} << 30), 0);
  expect_end(baton_command({"report", trace}), 1, {"is larger than 4 GiB"});
}

TEST_F(Report, NoTraceIsOverwrittenOrCountedTwice) {
  expect_pass(profiled(trace, "loop"));
  const std::string before = read_file(trace);
  expect_end(baton_command({"report", "--html", trace, page}), 1, {"would overwrite"});
  EXPECT_EQ(read_file(trace), before);
  expect_end(baton_command({"report", trace, trace}), 1, {"count it twice"});
}

TEST_F(Report, ThePageWorksInABrowserAndNamesStayText) {
  if (!is_on_path("chromium")) GTEST_SKIP() << "no chromium: run scripts/setup --ci";
  expect_pass(profiled(trace, "odd_names", 20));
  const Outcome text = expect_end(baton_command({"report", trace, "--html", page}), 0, {"<img"});
  EXPECT_FALSE(contains(text.out, "\033"));

  const std::string document = in_browser(R"(
    const found = [`elements=${document.querySelectorAll('img, b, [src], [href]').length}`];
    const painted = pen.getImageData(view.left, AXIS_HEIGHT, view.width, LANE_HEIGHT).data;
    found.push(`painted=${painted.some((value, i) => i % 4 === 3 && value === 255)}`);
    byId('zoom-in').click();
    found.push(`zoom=${Math.round(run.end / view.span)}`);
    byId('lines').tHead.rows[0].cells[2].click();
    const sorted = [...byId('lines').tBodies];
    found.push(`calls=${sorted.map((body) => body.rows[0].cells[2].textContent)}`);
    sorted[1].click();
    found.push(`picked=${document.querySelector('.picked .where').textContent.slice(0, 10)}`);
    document.body.append(found.join(' '));)");
  EXPECT_TRUE(
      contains(document, "elements=0 painted=true zoom=4 calls=20,8,1,1 picked=&lt;img src=x"))
      << document.substr(document.size() - 200);
  EXPECT_TRUE(contains(document, "30 calls in 2 lanes"));
  EXPECT_TRUE(contains(document, "<title>Baton report: watched"));
}

}  // namespace
}  // namespace baton::test
