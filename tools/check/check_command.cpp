#include "tools/check/check_command.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "common/base/report.h"
#include "tools/bind/local_rank.h"
#include "tools/check/output.h"
#include "tools/launch/launch.h"
#include "tools/program/installation.h"
#include "tools/program/linked_program.h"
#include "tools/run/supervise.h"
#include "tools/system/exit_status.h"
#include "tools/system/temporary_folder.h"

namespace baton::tools {
namespace {

// Nothing is known of a script, or of code that a program opens later.
struct DeviceCode {
  bool is_known = false;
  bool has_cpu = false;
  bool has_amd = false;
};

Result<DeviceCode> find_device_code(const std::string& path) {
  const auto program = BATON_TRY(LinkedProgram::inspect(path, BATON_TRY(variables_for_baton({}))));
  DeviceCode code;
  for (const Carrier& carrier : BATON_TRY(program.carriers())) {
    for (const OffloadImage& image : carrier.images) {
      const std::string kind = image.kind();
      code.is_known = true;
      code.has_cpu |= kind.starts_with("x86");
      code.has_amd |= kind == "AMDGPU" || kind.starts_with("amdgcn");
    }
  }
  return code;
}

void append_to(std::string& list, char separator, const std::string& item) {
  if (!list.empty()) list += separator;
  list += item;
}

Result<Invocation> invocation_under_checker(const std::string& path, const CheckOptions& options,
                                            const DeviceCode& code, const std::string& folder) {
  if (code.is_known && options.simulate && !code.has_amd)
    return fail("{} has no code for the simulated AMD GPU; build it with --offload-arch=gfx90a",
                path);
  if (code.is_known && !code.has_cpu && !code.has_amd)
    return fail(
        "{} has no device code that can be checked; add x86_64-pc-linux-gnu to -fopenmp-targets",
        path);
  const bool may_simulate = options.simulate || !code.has_cpu;
  Invocation invocation = BATON_TRY(invocation_on_baton(path, {options.command, "", may_simulate}));
  Variables& variables = invocation.variables;
  variables["BATON_CHECK_FOLDER"] = folder;
  // Unless it is told, the runtime chooses by the code that the program has.
  variables["LIBOMPTARGET_PLUGIN"] = options.simulate ? "amdgpu" : "";
  // The accesses of the copy kernel would pass for the program's.
  variables["BATON_COPY"] = "engine";
  // Each construct must end on the thread that began it.
  variables["BATON_TASKS"] = "off";

  // LD_PRELOAD cannot hold a path with a space, but the loader also searches for a bare name.
  const std::string library = BATON_TRY(runtime_folder()) + "/libbaton-heap.so";
  append_to(variables["LD_PRELOAD"], ' ',
            library.find(' ') == std::string::npos ? library : "libbaton-heap.so");
  append_to(variables["ASAN_OPTIONS"], ':', "verify_asan_link_order=0");
  return invocation;
}

Result<std::string> json_path_for_rank(std::string path, const Variables& variables) {
  const auto local = find_local_rank(variables);
  if (local && local->count > 1 && path.find("%r") == std::string::npos)
    return fail("every rank would write its findings to {}; put %r in the name, for the rank",
                path);
  std::string rank = "0";
  for (const char* name : {"SLURM_PROCID", "PMI_RANK", "OMPI_COMM_WORLD_RANK"})
    if (!value_of(variables, name).empty()) rank = value_of(variables, name);
  for (std::size_t at = 0; (at = path.find("%r", at)) != std::string::npos; at += rank.size())
    path.replace(at, 2, rank);
  return path;
}

Result<> write_json_file(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (file << text << std::flush) return {};
  return fail("cannot write {}: {}", path, std::strerror(errno));
}

Result<Ending> run_and_report(const std::string& path, const CheckOptions& options) {
  const TemporaryFolder folder = BATON_TRY(TemporaryFolder::create());
  const DeviceCode code = BATON_TRY(find_device_code(path));
  const Invocation invocation =
      BATON_TRY(invocation_under_checker(path, options, code, folder.path()));
  std::string json_path;
  if (!options.json_path.empty()) {
    json_path = BATON_TRY(json_path_for_rank(options.json_path, invocation.variables));
    BATON_TRY(write_json_file(json_path, ""));  // Better now than after a long run.
  }

  Ending ending = BATON_TRY(supervise(invocation));
  const CheckResult result = BATON_TRY(read_findings(folder.path()));
  const std::string text = findings_as_text(result, ending.signal);
  std::fwrite(text.data(), 1, text.size(), stderr);
  if (!json_path.empty())
    BATON_TRY(write_json_file(json_path, findings_as_json(result, ending.status, ending.signal)));

  if (ending.status != 0 || ending.signal != 0) return ending;
  if (result.processes == 0 && !code.is_known)
    return fail(
        "nothing was checked: no process of {} offloaded through Baton. Either it has no offload "
        "code, or a script changed LD_LIBRARY_PATH, or it ran on another machine",
        path);
  if (result.count(Severity::error) > 0) ending.status = exit_status::failure;
  return ending;
}

}  // namespace

Result<int> check_program(const CheckOptions& options) {
  const auto path = find_program(options.command.front());
  const auto ending = path ? run_and_report(*path, options) : Failure(path.error());
  if (!ending) {
    report("error: " + ending.error().message);
    return path ? exit_status::refused : exit_status::not_found;
  }
  if (ending->signal != 0) die_of(ending->signal);
  return ending->status;
}

}  // namespace baton::tools
