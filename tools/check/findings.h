// The findings of all the processes of one checked run.
#pragma once

#include <string>
#include <vector>

#include "baton/result.h"
#include "common/base/check_log.h"

namespace baton::tools {

enum class Severity : std::uint8_t { error, warning, note };

// Without -g, a region has only a function and a line, and anything else only an address.
struct SourcePlace {
  std::string file;
  std::uint32_t line = 0;
  std::string function;
  std::string address;

  bool empty() const { return file.empty() && function.empty() && address.empty(); }

  // "app.c:12", "main:12" or "app+0x1a2b".
  std::string label() const;
};

struct Finding {
  check_log::Record facts;
  std::string name;
  SourcePlace place;
  SourcePlace mapped_at;
  SourcePlace related;

  Severity severity() const;
};

struct CheckResult {
  std::vector<Finding> findings;  // Errors first, then warnings, then notes by their bytes.
  std::size_t processes = 0;
  bool is_cut_short = false;

  std::size_t count(Severity severity) const;
};

// Reads every log in the folder. Like findings are counted as one, and petty waste is left out.
Result<CheckResult> read_findings(const std::string& folder);

}  // namespace baton::tools
