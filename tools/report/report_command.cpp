#include "tools/report/report_command.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "common/base/report.h"
#include "tools/report/page.h"
#include "tools/report/text.h"
#include "tools/report/wording.h"
#include "tools/system/exit_status.h"
#include "tools/system/file_descriptor.h"

namespace baton::tools {
namespace {

// Pipes do too.
Result<Trace> read_trace_file(const std::string& path, std::size_t kept_events) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail("cannot be read: {}", std::strerror(errno));
  return read_trace(
      [&](std::span<char> room) -> Result<std::size_t> {
        const ssize_t count = read(file.get(), room.data(), room.size());
        if (count < 0) return fail("cannot be read: {}", std::strerror(errno));
        return count;
      },
      kept_events);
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
  return count > 0 && parse_trace({start.data(), static_cast<std::size_t>(count)}, 0);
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

// The traces of one run. For each that is cut short, a message is added to `shortfalls`.
Result<std::vector<Trace>> read_run(std::span<const std::string> paths, std::size_t kept_events,
                                    std::vector<std::string>& shortfalls) {
  std::vector<Trace> traces;
  for (const std::string& path : paths) {
    Result<Trace> trace = read_trace_file(path, kept_events / paths.size());
    if (!trace) return fail("{} {}", printable(path), trace.error().message);
    if (std::ranges::any_of(traces, [&](const Trace& seen) { return is_same_run(seen, *trace); }))
      return fail("{} holds the same run as an earlier file, which would count it twice",
                  printable(path));
    if (trace->is_cut_short)
      shortfalls.push_back(
          fmt::format("error: {} is cut short; the report covers its {}", printable(path),
                      count_of(trace->event_count, "whole event", "whole events")));
    traces.push_back(*std::move(trace));
  }
  std::ranges::sort(traces, {},
                    [](const Trace& trace) { return std::pair(trace.rank, trace.start_unix_us); });
  return traces;
}

}  // namespace

Result<int> report_traces(const ReportOptions& options) {
  if (holds_a_trace(options.html_path))
    return fail("--html would overwrite the trace {}: give the page a name of its own",
                printable(options.html_path));

  const bool wants_page = !options.html_path.empty();
  std::vector<std::string> shortfalls;
  const std::vector<Trace> old_traces = BATON_TRY(read_run(options.old_traces, 0, shortfalls));
  const std::vector<Trace> traces =
      BATON_TRY(read_run(options.traces, wants_page ? max_timeline_events : 0, shortfalls));

  const Summary summary = summarize(traces);
  std::optional<Comparison> comparison;
  if (!old_traces.empty()) comparison = compare_runs(summarize(old_traces), summary);
  BATON_TRY(write_whole(stdout, "the report",
                        comparison ? render_text(*comparison) : render_text(summary)));
  if (wants_page)
    BATON_TRY(write_page(options.html_path, render_page(traces, summary, comparison)));
  for (const std::string& message : shortfalls) report(message);
  return shortfalls.empty() ? exit_status::success : exit_status::failure;
}

}  // namespace baton::tools
