#include "tools/check/findings.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

namespace baton::tools {
namespace {

using check_log::Kind;

constexpr std::uint64_t least_noted_bytes = 1024;

Finding parse_finding(const check_log::Record& record, std::string_view texts) {
  const auto next_text = [&] {
    const std::string text(texts.substr(0, texts.find('\0')));
    texts.remove_prefix(std::min(text.size() + 1, texts.size()));
    return text;
  };
  const auto next_place = [&](std::uint32_t line) {
    return SourcePlace{next_text(), line, next_text(), next_text()};
  };
  return {record, next_text(), next_place(record.lines[0]), next_place(record.lines[1]),
          next_place(record.lines[2])};
}

Result<> read_log(const std::string& path, CheckResult& result) {
  const auto damaged = [&] {
    return fail("the findings in {} are damaged; the program may have written over them", path);
  };
  std::ifstream file(path, std::ios::binary);
  check_log::Header header{};
  // A process may have been killed before it had started its log.
  if (!file.read(reinterpret_cast<char*>(&header), sizeof header) || header.used_bytes == 0)
    return {};
  if (header.signature != check_log::signature) return damaged();
  if (header.version != check_log::version)
    return fail("the program ran on another version of Baton, whose findings have format {}",
                header.version);
  if (header.used_bytes < sizeof header || header.used_bytes > check_log::file_bytes)
    return damaged();
  std::string bytes(header.used_bytes - sizeof header, '\0');
  if (!file.read(bytes.data(), bytes.size())) return damaged();

  for (std::string_view rest = bytes; !rest.empty();) {
    check_log::Record record{};
    if (rest.size() < sizeof record) return damaged();
    std::memcpy(&record, rest.data(), sizeof record);
    if (record.size < sizeof record || record.size > rest.size() ||
        static_cast<std::size_t>(record.kind) >= check_log::kind_count)
      return damaged();
    result.findings.push_back(
        parse_finding(record, rest.substr(sizeof record, record.size - sizeof record)));
    rest.remove_prefix(record.size);
  }
  ++result.processes;
  result.is_cut_short |= header.is_full != 0;
  return {};
}

// Ranks, devices and the instances of a template all repeat what one line does.
std::vector<Finding> merge_alike(const std::vector<Finding>& all) {
  std::map<std::tuple<Kind, std::string, std::string, std::string>, std::size_t> positions;
  const auto key_of = [](Kind kind, const Finding& finding) {
    return std::tuple(kind, finding.place.label(), finding.name, finding.mapped_at.label());
  };
  std::vector<Finding> merged;
  for (const Finding& finding : all) {
    const auto [known, is_new] =
        positions.try_emplace(key_of(finding.facts.kind, finding), merged.size());
    if (is_new) {
      merged.push_back(finding);
    } else {
      merged[known->second].facts.count += finding.facts.count;
      merged[known->second].facts.total_bytes += finding.facts.total_bytes;
    }
  }
  std::erase_if(merged, [&](const Finding& finding) {
    const auto has_twin = [&](Kind kind) { return positions.contains(key_of(kind, finding)); };
    switch (finding.facts.kind) {
      case Kind::maybe_uninitialized:
        return has_twin(Kind::uninitialized);
      case Kind::maybe_read_outside:
        return has_twin(Kind::read_outside);
      case Kind::maybe_host_pointer:
        return has_twin(Kind::host_pointer);
      case Kind::unguarded:
        return false;
      default:
        return finding.severity() == Severity::note &&
               finding.facts.total_bytes < least_noted_bytes;
    }
  });
  return merged;
}

}  // namespace

std::string SourcePlace::label() const {
  if (file.empty() && function.empty()) return address.empty() ? "unknown" : address;
  return fmt::format("{}:{}", file.empty() ? function : file, line);
}

Severity Finding::severity() const {
  if (facts.kind < Kind::maybe_uninitialized) return Severity::error;
  return facts.kind < Kind::repeated_upload ? Severity::warning : Severity::note;
}

std::size_t CheckResult::count(Severity severity) const {
  return std::ranges::count(findings, severity, &Finding::severity);
}

Result<CheckResult> read_findings(const std::string& folder) {
  CheckResult result;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error))
    BATON_TRY(read_log(file.path(), result));
  if (error) return fail("cannot read the findings in {}: {}", folder, error.message());
  result.findings = merge_alike(result.findings);
  std::ranges::sort(result.findings, {}, [](const Finding& finding) {
    const bool is_note = finding.severity() == Severity::note;
    return std::tuple(finding.severity(), is_note ? ~finding.facts.total_bytes : 0,
                      finding.place.file, finding.place.line, finding.facts.kind, finding.name);
  });
  return result;
}

}  // namespace baton::tools
