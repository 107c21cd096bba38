#include "tools/run/run.h"

#include "common/base/report.h"
#include "tools/bind/bind.h"
#include "tools/bind/local_rank.h"
#include "tools/launch/stock.h"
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

}  // namespace

Result<int> run_program(const RunOptions& options) {
  const auto path = find_program(options.launch.command.front());
  if (!path) return give_up(path.error(), exit_status::not_found);
  const auto invocation = prepare(*path, options);
  if (!invocation) return give_up(invocation.error(), exit_status::refused);
  return give_up(execute(*invocation), exit_status::not_executable);
}

}  // namespace baton::tools
