#include "tools/program/installation.h"

#include <dlfcn.h>

#include <filesystem>

#include "tools/system/process.h"

namespace baton::tools {

Result<std::string> runtime_folder() {
  std::error_code error;
  const auto command = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return fail("cannot find where baton is installed: {}", error.message());
  std::string folder = command.parent_path().parent_path() / "lib/baton";
  if (!holds_baton(folder))
    return fail("the runtime is missing from {}; keep bin and lib/baton side by side", folder);
  if (folder.find_first_of(":;") != std::string::npos)
    return fail("LD_LIBRARY_PATH cannot name {}; move Baton to a path without : or ;", folder);
  return folder;
}

Result<std::string> simulator_folder() {
  std::string folder = BATON_TRY(runtime_folder()) + "/sim";
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error))
    return fail("the simulated drivers are missing from {}", folder);
  return folder;
}

Result<std::string> kernel_driver_folder() {
  std::string folder = BATON_TRY(simulator_folder()) + "/kfd";
  std::error_code error;
  if (!std::filesystem::exists(folder + '/' + kernel_driver_file, error))
    return fail("the simulated kernel driver is missing from {}", folder);
  return folder;
}

// It looks where the amdgpu plugin does.
Result<> check_rocr_is_installed() {
  const auto load = []() -> Result<std::string> {
    void* rocr = dlopen("libhsa-runtime64.so.1", RTLD_LAZY);
    const std::string reason = rocr ? "" : dlerror();
    if (!rocr) rocr = dlopen("/opt/rocm/lib/libhsa-runtime64.so.1", RTLD_LAZY);
    if (!rocr)
      return fail(
          "--sim-kfd needs AMD's runtime ({}); install libhsa-runtime-dev or ROCm, or add it to "
          "LD_LIBRARY_PATH",
          reason);
    if (dlsym(rocr, "baton_sim_counter"))
      return fail(
          "--sim-kfd needs AMD's runtime, but the simulated HSA library hides it; take "
          "lib/baton/sim out of LD_LIBRARY_PATH");
    return "";
  };
  BATON_TRY(ask_child(current_variables(), load));
  return {};
}

// Only Baton serves two versions of LLVM from one folder and one file.
bool holds_baton(const std::string& folder) {
  std::error_code error;
  return std::filesystem::equivalent(folder + "/libomptarget.so.16",
                                     folder + "/libomptarget.so.19.1", error);
}

// A later dlopen by soname finds a library that is already loaded.
Result<> load_simulators() {
  const std::string folder = BATON_TRY(simulator_folder());
  for (const char* name : {"/libhsa-runtime64.so.1", "/libcuda.so.1"})
    if (!dlopen((folder + name).c_str(), RTLD_LAZY | RTLD_LOCAL))
      return fail("a simulated driver cannot be loaded: {}", dlerror());
  return {};
}

}  // namespace baton::tools
