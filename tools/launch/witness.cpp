#include "tools/launch/witness.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "tools/program/installation.h"
#include "tools/program/linked_program.h"

namespace baton::tools {

bool RuntimeUse::is_baton() const {
  return holds_baton(std::filesystem::path(runtime).parent_path());
}

Failure RuntimeUse::explain_other_runtime() const {
  const std::string fact = fmt::format("{} loaded {} in place of Baton", program, runtime);
  const std::vector<std::string> folders = split(search_path, ':');
  const auto batons = std::ranges::find_if(folders, holds_baton);
  const std::string others = std::filesystem::path(runtime).parent_path();
  const auto leads_to_other = [&](const std::string& folder) {
    std::error_code error;
    return std::filesystem::equivalent(folder, others, error);
  };
  if (batons != folders.end() && std::none_of(folders.begin(), batons, leads_to_other))
    return fail("{}, although LD_LIBRARY_PATH led to Baton; `baton info {}` says why", fact,
                program);
  return fail(
      "{}, because LD_LIBRARY_PATH had been changed to \"{}\". Let the script add its folders at "
      "the end: LD_LIBRARY_PATH=$LD_LIBRARY_PATH:FOLDER",
      fact, search_path);
}

Result<Witness> Witness::attach(Variables& variables) {
  Witness witness(BATON_TRY(TemporaryFolder::create()));
  if (!std::ofstream(witness.log_path())) return fail("cannot write {}", witness.log_path());
  std::string library = BATON_TRY(runtime_folder()) + "/libbaton-witness.so";
  // LD_PRELOAD cannot hold a path with a space.
  if (library.find(' ') != std::string::npos) {
    const std::string link = witness.folder_.path() + "/witness.so";
    std::error_code error;
    std::filesystem::create_symlink(library, link, error);
    if (error) return fail("cannot make {}: {}", link, error.message());
    library = link;
  }
  std::string& preloaded = variables["LD_PRELOAD"];
  preloaded.append(preloaded.empty() ? "" : " ").append(library);
  variables["BATON_WITNESS_LOG"] = witness.log_path();
  return witness;
}

std::vector<RuntimeUse> Witness::uses() const {
  std::ifstream log(log_path());
  const auto read = [&](std::string& field) { return !std::getline(log, field, '\0').fail(); };
  std::vector<RuntimeUse> uses;
  for (RuntimeUse use; read(use.program) && read(use.runtime) && read(use.search_path);)
    uses.push_back(use);
  return uses;
}

Result<bool> needs_witness(const Invocation& invocation) {
  return BATON_TRY(LinkedProgram::inspect(invocation.path, invocation.variables))
      .runtimes()
      .empty();
}

Failure explain_no_runtime(const std::string& program) {
  return fail(
      "no process of {} was seen to load an offload runtime. Either none started offload code, or "
      "a script dropped LD_PRELOAD, or the code ran on another machine, with which TMPDIR must "
      "then be shared",
      program);
}

}  // namespace baton::tools
