#include "tools/launch/stock.h"

#include <filesystem>

#include "common/base/setting_values.h"
#include "tools/program/device_survey.h"
#include "tools/program/installation.h"

namespace baton::tools {
namespace {

namespace fs = std::filesystem;

constexpr int stock_host_devices = 4;

// Drops Baton's runtime and its plugins for stock, as a loaded module puts them there.
void forget_baton(Variables& variables) {
  std::string kept;
  for (const std::string& folder : split(value_of(variables, library_path), ':')) {
    const fs::path path = (fs::path(folder) / "").parent_path();
    const bool holds_plugins =
        path.filename().string().starts_with("llvm") && holds_baton(path.parent_path());
    if (!holds_baton(folder) && !holds_plugins) kept.append(folder).append(":");
  }
  if (kept.empty()) {
    variables.erase(library_path);
  } else {
    variables[library_path] = kept.substr(0, kept.size() - 1);
  }
}

// Distributions keep LLVM's runtime beside its clang, off the loader's default path.
Result<std::string> find_stock_folder(const std::string& soname) {
  const std::vector<std::string> parts = split(soname, '.');
  const std::string version = parts.size() > 2 ? parts[2] : "";
  std::error_code error;
  std::vector<fs::path> prefixes;
  for (const std::string& name : {"clang-" + version, std::string("clang")})
    if (const auto clang = find_program(name))
      prefixes.push_back(fs::canonical(*clang, error).parent_path().parent_path());
  prefixes.emplace_back("/usr/lib/llvm-" + version);
  for (const fs::path& prefix : prefixes)
    for (const char* folder : {"lib", "lib64", "lib/x86_64-unknown-linux-gnu"})
      if (fs::exists(prefix / folder / soname, error) && !holds_baton(prefix / folder))
        return (prefix / folder).string();
  return fail("LLVM's own {} was not found; add its folder to {}", soname, library_path);
}

// The first runtime that the program would not get from LLVM.
Result<std::optional<LinkedLibrary>> find_unserved(const std::string& path,
                                                   const Variables& variables) {
  for (const LinkedLibrary& runtime : BATON_TRY(LinkedProgram::inspect(path, variables)).runtimes())
    if (runtime.path.empty() || holds_baton(runtime.folder())) return runtime;
  return std::nullopt;
}

// Stock numbers a plugin's devices when it meets that plugin's first image.
Result<bool> host_devices_come_before(const Backend& wanted, std::span<const Carrier> program) {
  const auto host = BATON_TRY(load_backend("host"));
  // Libraries register their images before the program does.
  for (auto carrier = program.rbegin(); carrier != program.rend(); ++carrier) {
    for (const OffloadImage& image : carrier->images) {
      if (wanted.recognizes(image)) return false;
      if (host->recognizes(image)) return true;
    }
  }
  return false;
}

}  // namespace

Result<Invocation> invocation_on_stock(const std::string& path, const LaunchOptions& options) {
  Variables variables = BATON_TRY(variables_for_devices(options));
  forget_baton(variables);
  std::string searched_for;
  while (const auto runtime = BATON_TRY(find_unserved(path, variables))) {
    if (runtime->name == searched_for)
      return fail(
          "{} would load Baton from {} whatever {} says. Check LD_PRELOAD, or link it again with "
          "-Wl,--enable-new-dtags",
          path, runtime->path, library_path);
    searched_for = runtime->name;
    search_first(variables, BATON_TRY(find_stock_folder(searched_for)));
  }
  return Invocation{path, options.command, std::move(variables)};
}

Result<std::string> aim_stock_at_batons_device(Invocation& invocation, bool simulate) {
  Variables& variables = invocation.variables;
  const LinkedProgram linked = BATON_TRY(LinkedProgram::inspect(invocation.path, variables));
  const std::vector<Carrier> program = BATON_TRY(linked.carriers());
  if (program.empty()) return "";

  const auto name_batons_plugin = [&]() -> Result<std::string> {
    const auto backends = BATON_TRY(load_backends(value_of(variables, "LIBOMPTARGET_PLUGIN")));
    return BATON_TRY(first_usable(backends, program))->name();
  };
  std::string plugin = BATON_TRY(ask_drivers(variables, simulate, name_batons_plugin));
  for (const GpuVendor& vendor : gpu_vendors)
    if (vendor.plugin != plugin) variables[vendor.visibility_variable] = "-1";

  if (BATON_TRY(host_devices_come_before(*BATON_TRY(load_backend(plugin)), program))) {
    std::string& setting = variables["OMP_DEFAULT_DEVICE"];
    const auto device = setting.empty() ? 0 : parse_integer(setting, 0, INT32_MAX);
    if (!device) return fail("OMP_DEFAULT_DEVICE=\"{}\": {}", setting, device.error().message);
    setting = std::to_string(stock_host_devices + *device);
  }
  return plugin;
}

}  // namespace baton::tools
