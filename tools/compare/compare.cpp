#include "tools/compare/compare.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <span>

#include "common/base/report.h"
#include "tools/compare/agreement.h"
#include "tools/launch/stock.h"
#include "tools/launch/witness.h"
#include "tools/system/exit_status.h"
#include "tools/system/memory_file.h"

namespace baton::tools {
namespace {

struct CountRow {
  const char* key;
  const char* label;
};

constexpr CountRow count_rows[] = {{"waits", "host waits"},
                                   {"hidden_waits", "  hidden ones"},
                                   {"driver_calls", "driver calls"},
                                   {"dispatches", "dispatches"},
                                   {"engine_copies", "engine copies"},
                                   {"handler_hops", "handler hops"},
                                   {"locks", "page locks"},
                                   {"allocations", "allocations"}};

// Here the driver is the kernel's, and the counts include what ROCr does on its own account.
constexpr CountRow kernel_driver_rows[] = {
    {"waits", "host waits"},    {"hidden_waits", "  hidden ones"}, {"doorbells", "doorbells"},
    {"packets", "AQL packets"}, {"sdma_packets", "SDMA packets"},  {"sleeps", "sleeps"},
    {"driver_calls", "ioctls"}};

struct Side {
  std::string_view name;
  bool is_baton;
  Invocation invocation;
  std::optional<Witness> witness;  // Unless the program's file shows which runtime it gets.
  std::vector<Finished> runs;
  nlohmann::json counts;  // What a simulator wrote in the last run.

  bool used_simulator() const { return counts.is_object() && counts.value("dispatches", 0L) > 0; }
};

Result<> run_once(Side& side) {
  const MemoryFile counts = BATON_TRY(MemoryFile::create());
  side.invocation.variables["BATON_SIM_STATS"] = counts.path();
  side.runs.push_back(BATON_TRY(run_and_wait(side.invocation)));
  side.counts = nlohmann::json::parse(counts.contents(), nullptr, false);
  return {};
}

Result<> check_runtime_used(const Side& side) {
  if (!side.witness) return {};
  const std::vector<RuntimeUse> uses = side.witness->uses();
  if (uses.empty() && side.is_baton) return explain_no_runtime(side.invocation.path);
  if (uses.empty())
    return fail("without Baton, {} loaded no offload runtime; add the folder of LLVM's own to {}",
                side.invocation.path, library_path);
  for (const RuntimeUse& use : uses) {
    if (use.is_baton() == side.is_baton) continue;
    if (side.is_baton) return use.explain_other_runtime();
    return fail("{} loaded Baton, from {}, in place of stock. Let the script leave the choice open",
                use.program, use.runtime);
  }
  return {};
}

// Times mean nothing if one side quietly falls back to the host.
void require_device(Invocation& invocation) {
  if (value_of(invocation.variables, "OMP_TARGET_OFFLOAD").empty())
    invocation.variables["OMP_TARGET_OFFLOAD"] = "mandatory";
}

void print_row(std::string_view label, std::string_view stock, std::string_view baton) {
  fmt::print("{:<18}{:>12}{:>12}\n", label, stock, baton);
}

struct Times {
  double least;
  double median;
  double most;
};

Times times_of(const Side& side) {
  std::vector<double> seconds;
  seconds.reserve(side.runs.size());
  for (const Finished& run : side.runs) seconds.push_back(run.seconds);
  std::ranges::sort(seconds);
  const double median = (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
  return {seconds.front(), median, seconds.back()};
}

void print_times(const Times& stock, const Times& baton) {
  const auto print = [&](std::string_view label, double Times::* field) {
    print_row(label, fmt::format("{:.3f} s", stock.*field), fmt::format("{:.3f} s", baton.*field));
  };
  print("median time", &Times::median);
  print("  shortest", &Times::least);
  print("  longest", &Times::most);
}

void print_counts(const Side& stock, const Side& baton, std::span<const CountRow> rows) {
  for (const auto& [key, label] : rows) {
    const auto cell = [key](const nlohmann::json& counts) {
      return counts.contains(key) ? counts[key].dump() : "-";
    };
    print_row(label, cell(stock.counts), cell(baton.counts));
  }
}

void print_measurements(const Side& stock, const Side& baton, std::span<const CountRow> rows) {
  const Times stock_times = times_of(stock);
  const Times baton_times = times_of(baton);
  fmt::print("\n");
  print_row("", stock.name, baton.name);
  print_times(stock_times, baton_times);
  if (stock.used_simulator() || baton.used_simulator()) {
    print_counts(stock, baton, rows);
    fmt::print(
        "\nThe GPU is simulated: the counts carry over to hardware, and the times do not.\n");
    return;
  }
  const bool ranges_overlap =
      stock_times.least <= baton_times.most && baton_times.least <= stock_times.most;
  fmt::print("\nStock takes {:.2f} times as long as Baton{}.\n",
             stock_times.median / baton_times.median,
             ranges_overlap ? ", which is within the spread of the runs" : "");
}

void print_errors(const Side& side, const std::string& text) {
  constexpr std::size_t shown_bytes = 2000;
  if (text.empty()) return;
  fmt::print("\nThe end of standard error on {}:\n{}{}", side.name,
             text.substr(text.size() - std::min(text.size(), shown_bytes)),
             text.ends_with('\n') ? "" : "\n");
}

void print_failure(const Side& side) {
  const auto failed = std::ranges::find_if(side.runs, &Finished::status);
  if (failed != side.runs.end()) print_errors(side, failed->err);
}

Result<> check_each_used_its_runtime(const Side& stock, const Side& baton) {
  for (const Side* side : {&baton, &stock}) {
    const Result<> used = check_runtime_used(*side);
    if (used) continue;
    print_errors(*side, side->runs.back().err);
    std::fflush(stdout);
    return fail("there is nothing to compare: {}", used.error().message);
  }
  return {};
}

}  // namespace

Result<int> compare_runtimes(const CompareOptions& options) {
  const LaunchOptions& launch = options.launch;
  const std::string path = BATON_TRY(find_program(launch.command.front()));
  Side stock{"stock", false, BATON_TRY(invocation_on_stock(path, launch))};
  Side baton{"Baton", true, BATON_TRY(invocation_on_baton(path, launch))};
  const std::string plugin =
      BATON_TRY(aim_stock_at_batons_device(stock.invocation, launch.has_simulated_gpus()));
  if (plugin.empty())
    report(path + " holds no device code itself, so each runtime chooses its own device");

  for (Side* side : {&stock, &baton}) {
    require_device(side->invocation);
    if (BATON_TRY(needs_witness(side->invocation)))
      side->witness.emplace(BATON_TRY(Witness::attach(side->invocation.variables)));
  }
  for (int run = 1; run <= options.runs; ++run) {
    for (Side* side : {&stock, &baton}) {
      BATON_TRY(run_once(*side));
      report(fmt::format("run {} of {} on {}: {:.3f} s", run, options.runs, side->name,
                         side->runs.back().seconds));
    }
    BATON_TRY(check_each_used_its_runtime(stock, baton));
  }

  const Agreement status = compare_statuses(stock.runs, baton.runs);
  const Agreement output = compare_outputs(stock.runs, baton.runs);
  if (!plugin.empty()) fmt::print("Devices of the {} plugin\n", plugin);
  fmt::print("Exit status {}\nOutput {}\n", status.text, output.text);
  print_measurements(
      stock, baton,
      launch.simulate_kfd ? std::span<const CountRow>(kernel_driver_rows) : count_rows);
  print_failure(stock);
  print_failure(baton);
  std::fflush(stdout);
  // A device number that stock lacks can be the host's, where it runs regions without a word.
  if (baton.used_simulator() && !stock.used_simulator())
    return fail("stock launched nothing on the simulated GPU, so this is no fair comparison");
  return status.holds && output.holds ? exit_status::success : exit_status::failure;
}

}  // namespace baton::tools
