#include "tools/run/run.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>

#include "common/base/report.h"
#include "tools/bind/bind.h"
#include "tools/bind/local_rank.h"
#include "tools/launch/stock.h"
#include "tools/launch/witness.h"
#include "tools/run/supervise.h"
#include "tools/system/exit_status.h"

namespace baton::tools {
namespace {

Result<> set_profile(Variables& variables, const std::string& file) {
  const auto rank = find_local_rank(variables);
  const bool differs_by_rank =
      file.find("%r") != std::string::npos || file.find("%p") != std::string::npos;
  if (rank && rank->count > 1 && !differs_by_rank)
    return fail("every rank would write its profile to {}; put %r in the name, for the rank", file);
  variables["LIBOMPTARGET_PROFILE"] = file;
  return {};
}

Result<Invocation> prepare(const std::string& path, const RunOptions& options) {
  const LaunchOptions& launch = options.launch;
  Invocation invocation = BATON_TRY(options.stock ? invocation_on_stock(path, launch)
                                                  : invocation_on_baton(path, launch));
  if (!options.profile.empty()) BATON_TRY(set_profile(invocation.variables, options.profile));
  if (options.bind) BATON_TRY(bind_to_gpu(invocation, launch.has_simulated_gpus()));
  if (options.stock && (options.bind || !launch.plugin.empty()))
    BATON_TRY(aim_stock_at_batons_device(invocation, launch.has_simulated_gpus()));
  return invocation;
}

int give_up(const Error& error, int status) {
  report("error: " + error.message);
  return status;
}

// The files that a profile's name may stand for, each with the time of its last change.
using TraceFiles = std::set<std::pair<std::string, std::filesystem::file_time_type>>;

TraceFiles find_traces(const std::string& name) {
  std::string pattern;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_escaped = name[i] == '%';
    if (is_escaped) ++i;
    const bool stands_for_number = is_escaped && name[i] != '%';
    pattern += stands_for_number ? "*" : name[i] == '/' ? "/" : std::string{'\\', name[i]};
  }
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  TraceFiles files;
  std::error_code ignored;
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc))
    files.emplace(path, std::filesystem::last_write_time(path, ignored));
  globfree(&found);
  return files;
}

// A script can keep Baton out, and the user would then look for a profile in vain.
Result<Ending> run_and_check_profile(Invocation invocation, const std::string& profile) {
  const Witness witness = BATON_TRY(Witness::attach(invocation.variables));
  const TraceFiles before = find_traces(profile);
  const Ending ending = BATON_TRY(supervise(invocation));
  const std::vector<RuntimeUse> uses = witness.uses();
  if (ending.signal != 0 || std::ranges::any_of(uses, &RuntimeUse::is_baton)) return ending;
  // Ranks on other machines leave no note, but they do leave their traces.
  if (uses.empty() && find_traces(profile) != before) return ending;

  const Failure cause =
      uses.empty() ? explain_no_runtime(invocation.path) : uses.front().explain_other_runtime();
  report("error: Baton wrote no profile: " + cause.value().message);
  return Ending{ending.status != 0 ? ending.status : exit_status::refused};
}

}  // namespace

Result<int> run_program(const RunOptions& options) {
  const auto path = find_program(options.launch.command.front());
  if (!path) return give_up(path.error(), exit_status::not_found);
  const auto invocation = prepare(*path, options);
  if (!invocation) return give_up(invocation.error(), exit_status::refused);
  if (options.profile.empty() || options.stock || !needs_witness(*invocation).value_or(false))
    return give_up(execute(*invocation), exit_status::not_executable);

  const Result<Ending> ending = run_and_check_profile(*invocation, options.profile);
  if (!ending) return give_up(ending.error(), exit_status::refused);
  if (ending->signal != 0) die_of(ending->signal);
  return ending->status;
}

}  // namespace baton::tools
