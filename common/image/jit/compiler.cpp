#include "common/image/jit/compiler.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "common/base/setting_values.h"
#include "common/image/jit/entry.h"
#include "common/image/jit/file.h"
#include "common/image/jit/subprocess.h"

namespace baton::jit {
namespace {

// How many releases after the bitcode's own are looked for by name.
constexpr int later_versions = 16;

// Relative folders are passed over, so that the working directory never supplies the compiler.
std::optional<std::string> find_on_path(const std::string& name) {
  const char* variable = std::getenv("PATH");
  std::string_view folders = variable ? variable : "/usr/bin:/bin";
  while (!folders.empty()) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    folders.remove_prefix(std::min(folder.size() + 1, folders.size()));
    std::string path = fmt::format("{}/{}", folder, name);
    struct stat status{};
    if (folder.starts_with('/') && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(path.c_str(), X_OK) == 0)
      return path;
  }
  return std::nullopt;
}

// 0 if it does not say.
int ask_version(const std::string& clang, const JitSettings& settings) {
  const auto outcome = run_and_wait({{clang, "-dumpversion"}, "/tmp", deadline_from_now(settings)});
  if (!outcome) return 0;
  const std::string_view text = outcome->output;
  return parse_integer(text.substr(0, text.find('.')), 1, 1000).value_or(0);
}

// A private directory for one compile, which goes with all that the compiler left in it.
class WorkDirectory {
 public:
  WorkDirectory() = default;
  WorkDirectory(const WorkDirectory&) = delete;

  ~WorkDirectory() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  // A batch job's TMPDIR often names a directory that only the submitting machine has.
  Result<> create() {
    const char* preferred = std::getenv("TMPDIR");
    for (const char* parent : {preferred && *preferred == '/' ? preferred : "/tmp", "/tmp"}) {
      std::string path = fmt::format("{}/baton-jit-XXXXXX", parent);
      if (!mkdtemp(path.data())) continue;
      path_ = std::move(path);
      return {};
    }
    return fail("cannot make a directory in TMPDIR or /tmp: {}", std::strerror(errno));
  }

  const std::string& path() const { return path_; }

  // Gives the file's path.
  Result<std::string> write(std::string_view name, std::string_view bytes) const {
    std::string path = fmt::format("{}/{}", path_, name);
    if (const auto written = write_new_file(AT_FDCWD, path, 0600, bytes); !written)
      return fail("cannot write {}: {}", path, written.error().message);
    return path;
  }

 private:
  std::string path_;
};

// What went wrong, or nothing. Without an exit status, the compiler's own words have to tell.
std::string fault_in(const SubprocessOutcome& outcome, const JitSettings& settings) {
  using enum SubprocessOutcome::End;
  if (outcome.end == timed_out)
    return fmt::format("was stopped after {} s (BATON_JIT_TIME_LIMIT)",
                       settings.time_limit.count());
  if (outcome.end == signalled) return fmt::format("was ended by signal {}", outcome.code);
  if (outcome.code != 0) return fmt::format("failed with status {}", outcome.code);
  return outcome.end == unknown && outcome.output.find("error:") != std::string::npos ? "failed"
                                                                                      : "";
}

// `clang` has only the compiler among its words. Gives the output file's contents.
Result<std::string> run_clang(Subprocess clang, const std::string& input,
                              const std::vector<std::string>& options,
                              const JitSettings& settings) {
  const std::string output = input + ".out";
  clang.words.push_back(input);
  clang.words.insert(clang.words.end(), options.begin(), options.end());
  clang.words.insert(clang.words.end(), {"-w", "-fno-crash-diagnostics", "-o", output});
  const SubprocessOutcome outcome = BATON_TRY(run_and_wait(clang));

  std::string fault = fault_in(outcome, settings);
  const File file = File::open(AT_FDCWD, output);
  if (fault.empty() && !file) fault = "wrote no output";
  if (fault.empty()) return file.read_all(max_entry_bytes);
  const std::string_view message = trim(outcome.output);
  return fail("{} {}{}{}", clang.words.front(), fault, message.empty() ? "" : ":\n", message);
}

}  // namespace

std::chrono::steady_clock::time_point deadline_from_now(const JitSettings& settings) {
  using Clock = std::chrono::steady_clock;
  if (settings.time_limit.count() == 0) return Clock::time_point::max();
  return Clock::now() + settings.time_limit;
}

// The nearest version is best: clang 22, for one, rejects the AMD kernels of clang 19.
Result<std::string> find_compiler(const BitcodeInfo& bitcode, const JitSettings& settings) {
  if (settings.compiler.find('/') != std::string::npos) return settings.compiler;
  if (!settings.compiler.empty()) {
    if (auto chosen = find_on_path(settings.compiler)) return *std::move(chosen);
    return fail("BATON_JIT_COMPILER=\"{}\" is not on PATH", settings.compiler);
  }

  const int wanted = std::min(bitcode.llvm_version(), 1000);
  if (auto same = find_on_path(fmt::format("clang-{}", wanted))) return *std::move(same);
  const auto plain = find_on_path("clang");
  const int plain_version = plain ? ask_version(*plain, settings) : 0;
  const bool can_plain_read = plain && plain_version >= wanted;
  for (int version = wanted + 1; version <= wanted + later_versions; ++version) {
    if (can_plain_read && plain_version <= version) break;
    if (auto later = find_on_path(fmt::format("clang-{}", version))) return *std::move(later);
  }
  if (can_plain_read) return *plain;
  return fail(
      "PATH has no clang {} or later{}. Name one in BATON_JIT_COMPILER, or run `baton cache warm` "
      "on a machine that has one",
      wanted, plain ? fmt::format(" ({} is version {})", *plain, plain_version) : "");
}

Result<std::string> compile_and_wait(const std::string& compiler, Bytes bitcode,
                                     const Recipe& recipe, const JitSettings& settings,
                                     const std::function<void()>& while_waiting) {
  WorkDirectory work;
  BATON_TRY(work.create());
  const Subprocess clang{{compiler}, work.path(), deadline_from_now(settings), while_waiting};
  std::string input = BATON_TRY(work.write("image.bc", text_of(bitcode)));
  if (recipe.needs_retargeting) {
    const std::vector<std::string> as_text = {
        recipe.options[0], "-nogpulib", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"};
    const std::string text = BATON_TRY(run_clang(clang, input, as_text, settings));
    input = BATON_TRY(work.write("retargeted.ll", retarget(text)));
  }
  std::string code = BATON_TRY(run_clang(clang, input, recipe.options, settings));
  const bool is_whole = recipe.vendor == Vendor::nvidia
                            ? code.find("\n.target ") != std::string::npos
                            : ElfFile::parse(bytes_of(code)).has_value();
  if (is_whole) return code;
  return fail("{} wrote {} bytes that are not code for {}", compiler, code.size(), recipe.target);
}

}  // namespace baton::jit
