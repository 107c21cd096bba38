#include "tools/check/output.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

#include "common/base/report.h"
#include "tools/check/wording.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

using Json = nlohmann::ordered_json;

constexpr int json_format_version = 1;

const char* name_of(Severity severity) {
  constexpr std::array names = {"error", "warning", "note"};
  return names[static_cast<std::size_t>(severity)];
}

// For waste and piles it is the sum that matters, and for a mistake the place in the section.
std::string describe_bytes(const Finding& finding) {
  const check_log::Record& facts = finding.facts;
  std::string times = count_of(facts.count, "time", "times");
  if (finding.severity() == Severity::note || facts.kind == check_log::Kind::piled_up)
    return fmt::format("{} in all; {}", format_bytes(facts.total_bytes), times);
  if (facts.begin == facts.end) return times;
  return fmt::format("bytes {} to {} of {}; {}", facts.begin, facts.end - 1, facts.section_bytes,
                     times);
}

std::string describe_finding(const Finding& finding) {
  const FindingWords words = words_for(finding);
  std::string text = printable(fmt::format("{}: {}: {} [{}]", finding.place.label(),
                                           name_of(finding.severity()), words.message, words.kind));
  const auto add_line = [&](const std::string& line) { text += "\n    " + printable(line); };
  if (!finding.mapped_at.empty())
    add_line(
        fmt::format("mapped at {} on device {}", finding.mapped_at.label(), finding.facts.device));
  if (!finding.related.empty())
    add_line(fmt::format("{} {}", words.related, finding.related.label()));
  add_line(describe_bytes(finding));
  add_line("fix: " + words.fix);
  return text + '\n';
}

// Routines have no line even with -g.
bool lacks_debug_information(const Finding& finding) {
  return finding.place.file.empty() && (finding.name.empty() || !finding.place.function.empty());
}

Json place_as_json(const SourcePlace& place) {
  if (place.empty()) return nullptr;
  return {{"file", place.file},
          {"line", place.line},
          {"function", place.function},
          {"address", place.address}};
}

Json finding_as_json(const Finding& finding) {
  const FindingWords words = words_for(finding);
  const check_log::Record& facts = finding.facts;
  Json json = {{"severity", name_of(finding.severity())}, {"kind", words.kind}};
  json.update(finding.place.empty() ? Json::object() : place_as_json(finding.place));
  json.update({{"name", finding.name},
               {"message", words.message},
               {"fix", words.fix},
               {"device", facts.device},
               {"mapped_at", place_as_json(finding.mapped_at)},
               {"related", place_as_json(finding.related)},
               {"section_bytes", facts.section_bytes},
               {"begin", facts.begin},
               {"end", facts.end},
               {"count", facts.count},
               {"total_bytes", facts.total_bytes}});
  return json;
}

}  // namespace

std::string findings_as_text(const CheckResult& result, int signal) {
  std::string text;
  for (const Finding& finding : result.findings) text += describe_finding(finding);
  if (std::ranges::any_of(result.findings, lacks_debug_information))
    text += "baton: compile with -g to see each finding's file and line, and the array's name\n";
  if (result.is_cut_short) text += "baton: there were more findings than could be kept\n";
  if (signal != 0)
    text += fmt::format("baton: the program ended by signal {} ({})\n", signal, strsignal(signal));
  if (result.processes == 0) return text + "baton: check: the program used no device\n";
  return text + fmt::format("baton: check: {}, {}, {}\n",
                            count_of(result.count(Severity::error), "error", "errors"),
                            count_of(result.count(Severity::warning), "warning", "warnings"),
                            count_of(result.count(Severity::note), "note", "notes"));
}

std::string findings_as_json(const CheckResult& result, int status, int signal) {
  Json findings = Json::array();
  for (const Finding& finding : result.findings) findings.push_back(finding_as_json(finding));
  const Json json = {{"format", "baton-check"},
                     {"version", json_format_version},
                     {"exit_status", signal == 0 ? Json(status) : Json()},
                     {"signal", signal != 0 ? Json(signal) : Json()},
                     {"processes", result.processes},
                     {"complete", !result.is_cut_short},
                     {"errors", result.count(Severity::error)},
                     {"warnings", result.count(Severity::warning)},
                     {"notes", result.count(Severity::note)},
                     {"findings", findings}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace baton::tools
