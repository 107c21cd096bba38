// Traces that are long, cut short, rewritten or damaged.
#include <unistd.h>

#include "test/report/fixture.h"

namespace baton::test {
namespace {

using Reading = Report;

// Two threads take turns, but all of the second's events come first in the file.
MadeTrace turns(long regions) {
  MadeTrace made;
  made.site(10);
  for (const long first : {1, 0})
    for (long i = first; i < regions; i += 2) made.region(10, 20 * i, 7 + first);
  return made;
}

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  return text.replace(text.rfind(old), old.size(), with);
}

TEST_F(Reading, ALongTraceIsPutInOrderInLittleMemory) {
  // Its 600,000 events would take 19 MB even in the form in which they are sorted.
  const long regions = is_sanitized() ? 35'000 : 150'000;
  write_file(trace, turns(regions).text());
  const Command plain = baton_command({"report", trace});
  const Command limited = {"prlimit", {"--data=16000000", plain.program, "report", trace}};
  const std::string report = expect_end(is_sanitized() ? plain : limited, 0).out;
  EXPECT_TRUE(rows_under("Devices", report).at(0).ends_with("s 20% 10% 70% 20% 50% device 0"))
      << report;
  EXPECT_TRUE(contains(rows_under("Longest gaps", report).at(0),
                       fmt::format(" {},999 12.0 us ", regions / 1000 - 1)))
      << report;
  if (is_sanitized()) return;
  expect_end(plain.with({{"TMPDIR", folder.path() + "/absent"}}), 1, {"/absent (set TMPDIR"});
}

TEST_F(Reading, ATraceMayBeCutAnywhere) {
  const std::string whole = turns(400).text();
  const std::size_t last = whole.rfind(",\n{");
  for (std::size_t size = last; size < whole.size() - 4; size += is_sanitized() ? 23 : 3) {
    write_file(trace, whole.substr(0, size));
    expect_end(baton_command({"report", trace}), 1,
               {"400 calls", "process 7 is cut short", "covers its 1,599 whole events"});
  }
  // A machine that goes down may leave zeros, and the writer says when it has more to write.
  ASSERT_EQ(truncate(trace.c_str(), off_t{1} << 20), 0);
  expect_end(baton_command({"report", trace}), 1, {"covers its 1,599 whole events"});
  write_file(trace, replaced(whole, "]}", R"(],"complete":false})"));
  expect_end(baton_command({"report", trace}), 1, {"covers its 1,600 whole events"});
}

TEST_F(Reading, ATraceThatAToolHasRewrittenGivesTheSameReport) {
  MadeTrace made = turns(400);
  made.site(20, R"(quote \" ]},\\)");
  made.call(20, 9000, 1);
  const std::string expected = report_of(made);
  const std::string copy = folder.path() + "/copy.json";
  for (const std::string rewrite :
       {"text = json.dumps(trace)", "text = json.dumps(trace, indent=0, sort_keys=True)",
        "text = '\\ufeff' + json.dumps(trace, indent=2).replace('\\n', '\\r\\n')",
        "trace['traceEvents'].reverse(); text = json.dumps(dict(reversed(trace.items())))"}) {
    expect_end({"python3",
                {"-c",
                 "import json, sys; trace = json.load(open(sys.argv[1])); " + rewrite +
                     "; open(sys.argv[2], 'wb').write(text.encode())",
                 trace, copy}},
               0);
    EXPECT_EQ(expect_end(baton_command({"report", copy}), 0).out, expected) << rewrite;
  }
}

TEST_F(Reading, ABadTraceIsNamedWithItsFault) {
  const std::string whole = turns(400).text();
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"", "is empty"},
      {"{\"traceEvents\":[]}", "not a Baton trace"},
      {"[]", "not a Baton trace"},
      {"hello", "not valid at line 1"},
      {std::string("\x1f\x8b\0", 3), "gunzip"},
      {std::string("\xff\xfe{\0", 4), "UTF-16"},
      {"{\"a\":" + std::string(100'000, '['), "nests more than 64 levels"},
      {whole.substr(0, 30), "before the end of its header"},
      {whole + whole, "not valid at line 1605"},
      {replaced(whole, "\"version\":2", "\"version\":3"), "format version 3"},
      {replaced(whole, "\"ts\":7963", "\"ts\":?"), "not valid at line 1602"},
      {replaced(whole, "\"ts\":7963", "\"ts\":-1"), "event 1601 has an impossible \"ts\""},
      {replaced(whole, "\"ts\":7963", "\"at\":1"), "event 1601 lacks a member"},
      {replaced(whole, "\"ts\":7963", std::string(1, '\0')), "is zero"},
      {replaced(whole, "\"site\":10", "\"site\":11"), "site 11, which it does not define"}};
  for (const auto& [text, message] : faults) {
    write_file(trace, text);
    expect_end(baton_command({"report", trace}), 1, {trace, message});
  }
  expect_end(baton_command({"report", folder.path()}), 1, {"cannot be read: Is a directory"});
}

}  // namespace
}  // namespace baton::test
