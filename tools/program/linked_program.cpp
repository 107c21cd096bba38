#include "tools/program/linked_program.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/setting_values.h"
#include "tools/program/installation.h"

namespace baton::tools {
namespace {

// The loader prints "NAME => PATH (ADDRESS)", "NAME => not found" or "PATH (ADDRESS)".
LinkedLibrary parse_loader_line(std::string_view line) {
  constexpr std::string_view arrow = " => ";
  line = trim(line.substr(0, line.rfind(" (0x")));
  const std::size_t name_end = line.find(arrow);
  if (name_end == std::string_view::npos) return {std::string(line), std::string(line)};
  const std::string_view path = line.substr(name_end + arrow.size());
  return {std::string(line.substr(0, name_end)), std::string(path == "not found" ? "" : path)};
}

// Asks the system's loader, as ldd does, rather than one that the program names.
Result<std::vector<LinkedLibrary>> list_libraries(const ProgramFile& program, Variables variables) {
  std::vector<LinkedLibrary> libraries;
  // The loader would run a static program instead of listing it.
  if (program.dynamic_strings(DT_NEEDED).empty()) return libraries;
  const std::string loader = BATON_TRY(ProgramFile::open("/proc/self/exe")).interpreter();
  // $ORIGIN is the folder of the file itself, not of a link to it.
  std::error_code error;
  const std::string path = std::filesystem::canonical(program.path(), error);
  if (error) return fail("{}: {}", program.path(), error.message());
  variables["LD_TRACE_LOADED_OBJECTS"] = "1";
  const Finished listed = BATON_TRY(run_and_wait({loader, {loader, path}, variables}));
  for (const std::string& line : split(listed.out, '\n'))
    if (line.starts_with('\t')) libraries.push_back(parse_loader_line(line));
  return libraries;
}

bool changes_identity(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 &&
         (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
          ((status.st_mode & S_ISGID) && status.st_gid != getgid()));
}

}  // namespace

Result<LinkedProgram> LinkedProgram::inspect(const std::string& path, const Variables& variables) {
  LinkedProgram linked;
  if (auto file = ProgramFile::open(path)) {
    linked.libraries_ = BATON_TRY(list_libraries(*file, variables));
    linked.program_ = *std::move(file);
  }
  return linked;
}

std::vector<LinkedLibrary> LinkedProgram::runtimes() const {
  std::vector<LinkedLibrary> runtimes;
  for (const LinkedLibrary& library : libraries_)
    if (library.name.substr(library.name.rfind('/') + 1).starts_with("libomptarget.so"))
      runtimes.push_back(library);
  return runtimes;
}

std::vector<ProgramFile> LinkedProgram::files() const {
  std::vector<ProgramFile> files;
  if (program_) files.push_back(*program_);
  for (const LinkedLibrary& library : libraries_)
    if (auto file = ProgramFile::open(library.path)) files.push_back(*std::move(file));
  return files;
}

Result<std::vector<Carrier>> LinkedProgram::carriers() const {
  std::vector<Carrier> carriers;
  for (const ProgramFile& file : files())
    if (auto images = BATON_TRY(file.images()); !images.empty())
      carriers.push_back({file, std::move(images)});
  return carriers;
}

Result<> LinkedProgram::check_reaches_baton() const {
  if (!program_) return {};
  const std::vector<LinkedLibrary> linked = runtimes();
  if (linked.empty()) {
    const auto images = program_->images();
    if (!images || images->empty()) return {};
    return fail(
        "{} has device code but loads no libomptarget: its offload runtime is linked statically, "
        "and Baton cannot replace it. Link it again with the shared library (-lomptarget, without "
        "-static or libomptarget.a)",
        program_->path());
  }
  if (changes_identity(program_->path()))
    return fail(
        "{} is set-user-ID or set-group-ID, so the loader ignores LD_LIBRARY_PATH. Run a copy "
        "without that mode",
        program_->path());
  for (const LinkedLibrary& runtime : linked)
    if (runtime.path.empty() || !holds_baton(runtime.folder()))
      return explain_other_runtime(runtime);
  return {};
}

Failure LinkedProgram::explain_other_runtime(const LinkedLibrary& runtime) const {
  const std::string& program = program_->path();
  for (const ProgramFile& file : files()) {
    const auto needed = file.dynamic_strings(DT_NEEDED);
    if (file.is_from_amds_clang() && std::ranges::count(needed, runtime.name) != 0)
      return fail(
          "{} was built by AMD's clang (ROCm's amdclang, or AOMP), which Baton does not serve: it "
          "needs AMD's own runtime, {}. Build it with upstream clang 16 to 23",
          file.path(), runtime.name);
  }
  if (runtime.name.find('/') != std::string::npos)
    return fail(
        "{} loads {} by its path, which keeps Baton out. Take it out of LD_PRELOAD, or link with "
        "-lomptarget in its place",
        program, runtime.name);

  const std::string baton = runtime_folder().value_or("");
  if (access((baton + '/' + runtime.name).c_str(), F_OK) != 0)
    return fail(
        "{} needs {}, and Baton stands in only for the runtimes of clang 16 to 23. Build it with "
        "one of those",
        program, runtime.name);

  for (const ProgramFile& file : files())
    if (const auto rpath = file.dynamic_strings(DT_RPATH); !rpath.empty())
      return fail(
          "{0} has the RPATH {1}, which comes before LD_LIBRARY_PATH, so {2} would be loaded in "
          "place of Baton. Link it again with -Wl,--enable-new-dtags, or turn its RPATH into a "
          "RUNPATH with: chrpath --convert {0}",
          file.path(), rpath.front(), runtime.path);
  return fail("the loader would give {} {} in place of Baton; LD_DEBUG=libs shows why", program,
              runtime.path.empty() ? "nothing" : runtime.path);
}

}  // namespace baton::tools
