// The findings for people, in a compiler's form, and for programs.
#pragma once

#include "tools/check/findings.h"

namespace baton::tools {

// `signal` is the one that ended the program, or 0.
std::string findings_as_text(const CheckResult& result, int signal);
std::string findings_as_json(const CheckResult& result, int status, int signal);

}  // namespace baton::tools
