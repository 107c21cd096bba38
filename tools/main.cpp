// The command line of `baton`. Only this file includes CLI11, which is slow to compile.
//
// A subcommand is an options struct and a function in a file of its own. The function returns the
// exit status, or an error to print. Here it gets an add_NAME function, which main() calls.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <span>

#include "baton/result.h"
#include "common/base/report.h"
#include "tools/cache/cache_command.h"
#include "tools/check/check_command.h"
#include "tools/compare/compare.h"
#include "tools/flags/flags.h"
#include "tools/info/info.h"
#include "tools/report/report_command.h"
#include "tools/run/run.h"
#include "tools/system/exit_status.h"
#include "tools/tune/tune.h"

namespace baton::tools {
namespace {

class CommandLine {
 public:
  template <class Options>
  struct Subcommand {
    CLI::App& parser;
    Options& options;
  };

  CommandLine() {
    app_.set_version_flag("--version", "baton " BATON_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("See `baton SUBCOMMAND --help` and `man baton`.");
  }

  // The caller binds the parser's flags to the fields of the options.
  template <class Options>
  Subcommand<Options> add(const std::string& name, const std::string& summary,
                          Result<int> (*function)(const Options&), CLI::App* group = nullptr) {
    const auto options = std::make_shared<Options>();
    CLI::App* parser = (group ? *group : app_).add_subcommand(name, summary)->footer("");
    parser->callback([=, this] { action_ = [=] { return function(*options); }; });
    return {*parser, *options};
  }

  // A subcommand that only holds others.
  CLI::App* add_group(const std::string& name, const std::string& summary) {
    return app_.add_subcommand(name, summary)->footer("")->require_subcommand(1);
  }

  // Makes a subcommand end in a program and its arguments. They bypass CLI11, which would take
  // "[a,b]" for a list.
  void take_command(CLI::App& parser, std::vector<std::string>& command) {
    parser.prefix_command()->footer("The options are followed by: -- PROGRAM [ARGUMENT...]");
    commands_[parser.get_name()] = &command;
  }

  int execute(int argc, char** argv) {
    try {
      parse({argv, argv + argc});
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? exit_status::success : exit_status::usage;
    }
    if (!action_) {
      std::fputs(app_.help().c_str(), stderr);
      return exit_status::usage;
    }
    const Result<int> status = action_();
    if (!status) report("error: " + status.error().message);
    return status.value_or(exit_status::failure);
  }

 private:
  void parse(std::span<char*> words) {
    const auto taker = words.size() > 1 ? commands_.find(words[1]) : commands_.end();
    if (taker == commands_.end()) return app_.parse(words.size(), words.data());

    auto rest = std::ranges::find(words, std::string_view("--"));
    app_.parse(rest - words.begin(), words.data());
    // If the program's name came first, the "--" is one of its own arguments.
    std::vector<std::string>& command = *taker->second = app_.remaining(true);
    if (!command.empty() && command.front().starts_with('-'))
      throw CLI::ExtrasError({command.front()});
    if (command.empty() && rest != words.end()) ++rest;
    command.insert(command.end(), rest, words.end());
    if (command.empty()) throw CLI::RequiredError("PROGRAM");
  }

  CLI::App app_{"Runs, inspects and compares OpenMP offload programs on the Baton runtime.",
                "baton"};
  std::function<Result<int>()> action_;
  std::map<std::string, std::vector<std::string>*> commands_;
};

void add_device_options(CLI::App& parser, LaunchOptions& options) {
  parser.add_option("--plugin", options.plugin, "amdgpu, cuda, host, a plugin's path, or a list")
      ->type_name("NAME");
  parser.add_flag("--sim", options.simulate, "Use the simulated GPU drivers");
}

// For the subcommands that start a program, into which the driver can be preloaded.
void add_kernel_driver_option(CLI::App& parser, LaunchOptions& options) {
  parser
      .add_flag("--sim-kfd", options.simulate_kfd, "Use AMD's runtime on a simulated kernel driver")
      ->excludes("--sim");
}

void add_run(CommandLine& command_line) {
  auto [parser, options] = command_line.add("run", "Run a program on Baton", run_program);
  add_device_options(parser, options.launch);
  add_kernel_driver_option(parser, options.launch);
  parser.add_flag("--stock", options.stock, "Use LLVM's own runtime instead");
  parser.add_flag("--bind", options.bind, "Give this MPI rank one GPU, near its CPUs");
  parser.add_option("--profile", options.profile, "Write a trace; %p is the process, %r the rank")
      ->type_name("FILE");
  command_line.take_command(parser, options.launch.command);
}

void add_check(CommandLine& command_line) {
  auto [parser, options] =
      command_line.add("check", "Find a program's data-mapping mistakes", check_program);
  parser.add_option("--json", options.json_path, "Also write the findings; %r is the rank")
      ->type_name("FILE");
  parser.add_flag("--sim", options.simulate, "Check the gfx90a code even if there is x86-64 code");
  command_line.take_command(parser, options.command);
}

void add_info(CommandLine& command_line) {
  auto [parser, options] =
      command_line.add("info", "List the devices, and which of them fit a program", print_info);
  add_device_options(parser, options.launch);
  parser.add_option("PROGRAM", options.program, "A program or a shared library")->type_name("");
}

void add_compare(CommandLine& command_line) {
  auto [parser, options] = command_line.add(
      "compare", "Run a program on LLVM's runtime and on Baton in turn", compare_runtimes);
  add_device_options(parser, options.launch);
  add_kernel_driver_option(parser, options.launch);
  parser.add_option("--runs", options.runs, "Runs on each runtime")
      ->capture_default_str()
      ->check(CLI::Range(1, 1000));
  command_line.take_command(parser, options.launch.command);
}

void add_tune(CommandLine& command_line) {
  auto [parser, options] = command_line.add(
      "tune", "Time the GPU's copies and waits, and print the best settings", tune_settings);
  add_device_options(parser, options.launch);
}

void add_flags(CommandLine& command_line) {
  const auto [parser, options] = command_line.add(
      "flags", "Print the compiler flags that let a region use printf and assert", print_flags);
  parser
      .add_option("--arch", options.architectures, "Such as gfx90a, sm_90 or x86_64; a comma list")
      ->required()
      ->delimiter(',');
  parser.add_option("--clang", options.clang, "The compiler's major version")
      ->capture_default_str();
}

void add_report(CommandLine& command_line) {
  const auto [parser, options] = command_line.add(
      "report", "Show what each source line cost, from LIBOMPTARGET_PROFILE's traces",
      report_traces);
  parser.add_option("TRACE", options.traces, "One trace, or those of all ranks")->required();
  parser.add_option("--html", options.html_path, "Also write a page with a timeline")
      ->type_name("FILE");
  parser.add_option("--against", options.old_traces, "Show what changed since this trace")
      ->type_name("OLD")
      ->allow_extra_args(false);
}

void add_cache(CommandLine& command_line) {
  CLI::App* cache = command_line.add_group("cache", "Manage the code compiled from JIT bitcode");
  command_line.add("list", "Show the entries, last used first", list_cache, cache);
  command_line.add("clear", "Remove every entry", clear_cache, cache);
  const auto [parser, options] =
      command_line.add("warm", "Compile a program's bitcode without running it", warm_cache, cache);
  parser.add_option("PROGRAM", options.programs, "Programs or shared libraries")->required();
  parser
      .add_option("--arch", options.architectures, "Such as gfx90a, sm_90 or x86_64; a comma list")
      ->required()
      ->delimiter(',');
}

}  // namespace
}  // namespace baton::tools

int main(int argc, char** argv) {
  using namespace baton::tools;
  CommandLine command_line;
  add_run(command_line);
  add_check(command_line);
  add_info(command_line);
  add_compare(command_line);
  add_tune(command_line);
  add_flags(command_line);
  add_report(command_line);
  add_cache(command_line);
  return command_line.execute(argc, argv);
}
