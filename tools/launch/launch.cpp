#include "tools/launch/launch.h"

#include "tools/program/device_survey.h"
#include "tools/program/installation.h"

namespace baton::tools {
namespace {

// The library goes by its bare name, since neither list could hold a path with a space.
Result<> preload_kernel_driver(Variables& variables) {
  BATON_TRY(check_rocr_is_installed());
  search_first(variables, BATON_TRY(kernel_driver_folder()));
  for (const char* list : {"LD_PRELOAD", "HSA_TOOLS_LIB"}) {
    std::string& names = variables[list];
    if (names.find(kernel_driver_file) != std::string::npos) continue;
    names.append(names.empty() ? "" : " ").append(kernel_driver_file);
  }
  return {};
}

// By its path, which still holds when a script replaces the search path; but LD_PRELOAD cannot hold
// a space. A shared AddressSanitizer would refuse to start behind any other library.
void preload_tasks(Variables& variables, const std::string& folder) {
  constexpr const char* file = "libbaton-tasks.so";
  std::string& names = variables["LD_PRELOAD"];
  if (names.find(file) != std::string::npos) return;
  if (names.empty()) {
    std::string& options = variables["ASAN_OPTIONS"];
    options.insert(0, options.empty() ? "verify_asan_link_order=0" : "verify_asan_link_order=0:");
  } else {
    names += ' ';
  }
  names += folder.find(' ') == std::string::npos ? folder + '/' + file : file;
}

}  // namespace

void search_first(Variables& variables, const std::string& folder) {
  std::string& folders = variables[library_path];
  folders = folders.empty() ? folder : folder + ':' + folders;
}

Result<Variables> variables_for_devices(const LaunchOptions& options) {
  Variables variables = current_variables();
  if (options.simulate) search_first(variables, BATON_TRY(simulator_folder()));
  if (options.simulate_kfd) BATON_TRY(preload_kernel_driver(variables));
  if (!options.plugin.empty()) {
    if (const auto names = parse_plugin_list(options.plugin); !names)
      return no_usable_device(options.plugin, names.error().message);
    variables["LIBOMPTARGET_PLUGIN"] = options.plugin;
  }
  return variables;
}

Result<Variables> variables_for_baton(const LaunchOptions& options) {
  Variables variables = BATON_TRY(variables_for_devices(options));
  search_first(variables, BATON_TRY(runtime_folder()));
  return variables;
}

Result<Invocation> invocation_on_baton(const std::string& path, const LaunchOptions& options) {
  Variables variables = BATON_TRY(variables_for_baton(options));
  BATON_TRY(BATON_TRY(LinkedProgram::inspect(path, variables)).check_reaches_baton());
  if (takes_over_tasks()) preload_tasks(variables, BATON_TRY(runtime_folder()));
  return Invocation{path, options.command, std::move(variables)};
}

Result<std::string> ask_drivers(Variables variables, bool simulate,
                                const std::function<Result<std::string>()>& function) {
  for (const char* name : {"BATON_SIM_STATS", "BATON_SIM_TRACE", "BATON_SIM_FAIL"})
    variables.erase(name);
  return ask_child(variables, [&]() -> Result<std::string> {
    if (simulate) BATON_TRY(load_simulators());
    return function();
  });
}

}  // namespace baton::tools
