// What the tests of `baton report` share: traces whose times are known, and ways to read a report.
#pragma once

#include <fmt/core.h>

#include "test/observe/watched.h"

namespace baton::test {

// Writes a trace of version 2. Times are in microseconds.
class MadeTrace {
 public:
  explicit MadeTrace(int process = 7)
      : text_(fmt::format(
            R"({{"otherData":{{"format":"baton-trace","version":2,"program":"app","host":"node",)"
            R"("pid":{},"start_unix_us":5}},"traceEvents":[)"
            "\n"
            R"({{"ph":"M","name":"process_name","args":{{"name":"app"}}}})",
            process)) {}

  void device(int number, bool is_simulated = false) {
    add(fmt::format(R"("ph":"M","name":"baton_device","args":{{"device":{},"name":"gpu",)"
                    R"("vendor":"amd","simulated":{}}})",
                    number, is_simulated));
  }

  // Its id is its line, unless it has its own. `more` is further members, each after a comma.
  void site(int line, const std::string& kind = "target", const std::string& more = "",
            int device = 0, std::optional<int> id = {}) {
    add(fmt::format(R"("ph":"M","name":"baton_site","args":{{"id":{0},"kind":"{1}","device":{2},)"
                    R"("file":"{3}","line":{5},"function":"main"{4}}})",
                    id.value_or(line), kind, device, file, more, line));
  }

  // Device events belong to the call before them.
  void call(int line, long start, long duration, const std::string& more = "", int thread = 7) {
    line_ = line;
    add(fmt::format(R"("ph":"X","args":{{"site":{}{}}},"tid":{},"ts":{},"dur":{},"bind_id":{})",
                    line, more, thread, start, duration, ++calls_));
  }

  void work(const char* phase, long start, long duration, const std::string& more = "",
            int queue = 0, int device = 0) {
    add(fmt::format(R"("ph":"X","cat":"{}","args":{{"site":{},"device":{},"queue":{}{}}},)"
                    R"("ts":{},"dur":{},"bind_id":{})",
                    phase, line_, device, queue, more, start, duration, calls_));
  }

  // A call of 10 us, with 1 of upload, 4 of kernel and 1 of download.
  void region(int line, long start, int thread = 7) {
    call(line, start, 10, "", thread);
    work("upload", start + 1, 1, R"(,"bytes":1000)");
    work("kernel", start + 3, 4);
    work("download", start + 8, 1, R"(,"bytes":1000)");
  }

  std::string text() const { return text_ + "\n]}\n"; }

  std::string file = "src/app.c";

 private:
  void add(const std::string& members) { text_ += ",\n{" + members + '}'; }

  std::string text_;
  int line_ = 0;
  long calls_ = 0;
};

// With one space for each run of spaces and line breaks.
inline std::string squeezed(const std::string& text) {
  std::string words;
  for (const char character : text)
    if (character != ' ' && character != '\n') {
      words += character;
    } else if (!words.empty() && words.back() != ' ') {
      words += ' ';
    }
  if (words.ends_with(' ')) words.pop_back();
  return words;
}

// The rows of the table whose heading starts like this.
inline Phrases rows_under(const std::string& heading, const std::string& report) {
  const std::size_t start = report.find("\n\n" + heading);
  if (start == std::string::npos) return {"no " + heading + " in " + report};
  const Phrases lines =
      split(report.substr(start + 2, report.find("\n\n", start + 2) - start - 2), '\n');
  Phrases rows;
  for (std::size_t i = 2; i < lines.size(); ++i) rows.push_back(squeezed(lines[i]));
  return rows;
}

class Report : public testing::Test {
 protected:
  std::string report_of(const MadeTrace& made) const {
    write_file(trace, made.text());
    return expect_end(baton_command({"report", trace}), 0).out;
  }

  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json";
  const std::string page = folder.path() + "/page.html";
};

}  // namespace baton::test
