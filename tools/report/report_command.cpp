#include "tools/report/report_command.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "common/base/report.h"
#include "tools/report/page.h"
#include "tools/report/table.h"
#include "tools/report/wording.h"
#include "tools/system/exit_status.h"
#include "tools/system/file_descriptor.h"

namespace baton::tools {
namespace {

Failure too_large() {
  return fail("is larger than {}, the most that a report reads: profile a shorter run",
              format_bytes(max_trace_bytes));
}

// Pipes do too. Text with a zero at its very start is no trace, so that much of it is enough.
Result<std::string> read_whole(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0)
    return fail("cannot be read: {}", std::strerror(errno));
  if (std::cmp_greater(status.st_size, max_trace_bytes)) return too_large();
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 1 << 16> piece;
  while (const ssize_t count = read(file.get(), piece.data(), piece.size())) {
    if (count < 0) return fail("cannot be read: {}", std::strerror(errno));
    bytes.append(piece.data(), count);
    if (bytes[0] == '\0') return fail("is damaged or is not a Baton trace: byte 1 is zero");
    if (bytes.size() > max_trace_bytes) return too_large();
  }
  return bytes;
}

Result<Trace> read_trace(const std::string& path) {
  return parse_trace(BATON_TRY(read_whole(path)));
}

bool is_same_run(const Trace& one, const Trace& other) {
  return one.host == other.host && one.process == other.process &&
         one.start_unix_us == other.start_unix_us;
}

// `--html trace.*.json`, with the page's name forgotten, must not cost a trace.
bool holds_a_trace(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 4096> start;
  const ssize_t count = file ? pread(file.get(), start.data(), start.size(), 0) : 0;
  return count > 0 && parse_trace({start.data(), static_cast<std::size_t>(count)});
}

Result<> write_whole(std::FILE* stream, std::string_view name, const std::string& text) {
  if (!stream || std::fwrite(text.data(), 1, text.size(), stream) != text.size() ||
      std::fflush(stream) != 0)
    return fail("cannot write {}: {}", printable(name), std::strerror(errno));
  return {};
}

Result<> write_page(const std::string& path, const std::string& page) {
  const auto close_stream = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close_stream)> stream(std::fopen(path.c_str(), "we"));
  return write_whole(stream.get(), path, page);
}

}  // namespace

Result<int> report_traces(const ReportOptions& options) {
  if (holds_a_trace(options.html_path))
    return fail("--html would overwrite the trace {}: give the page a name of its own",
                printable(options.html_path));

  std::vector<Trace> traces;
  std::vector<std::string> shortfalls;
  for (const std::string& path : options.traces) {
    Result<Trace> trace = read_trace(path);
    if (!trace) return fail("{} {}", printable(path), trace.error().message);
    if (std::ranges::any_of(traces, [&](const Trace& seen) { return is_same_run(seen, *trace); }))
      return fail("{} holds the same run as an earlier file, which would count it twice",
                  printable(path));
    if (trace->is_cut_short)
      shortfalls.push_back(
          fmt::format("error: {} is cut short; the report covers its {}", printable(path),
                      count_of(trace->events.size(), "whole event", "whole events")));
    traces.push_back(*std::move(trace));
  }
  std::ranges::sort(traces, {},
                    [](const Trace& trace) { return std::pair(trace.rank, trace.start_unix_us); });

  const Summary summary = summarize(traces);
  BATON_TRY(write_whole(stdout, "the report", render_text(summary)));
  if (!options.html_path.empty())
    BATON_TRY(write_page(options.html_path, render_page(traces, summary)));
  for (const std::string& message : shortfalls) report(message);
  return shortfalls.empty() ? exit_status::success : exit_status::failure;
}

}  // namespace baton::tools
