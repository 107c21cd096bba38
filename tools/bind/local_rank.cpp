#include "tools/bind/local_rank.h"

#include "common/base/setting_values.h"

namespace baton::tools {
namespace {

constexpr std::int64_t largest_count = 1 << 24;

Result<std::size_t> parse_count(std::string_view name, std::string_view text) {
  const auto number = parse_integer(text, 0, largest_count);
  if (!number) return fail("{}=\"{}\" is not valid: {}", name, text, number.error().message);
  return *number;
}

Result<std::size_t> read_count(const Variables& variables, std::string_view name) {
  return parse_count(name, value_of(variables, name));
}

// Slurm lists the tasks of each node: "4(x2),3" is four on the first two, and three on the third.
Result<std::size_t> read_slurm_count(const Variables& variables, std::string_view name) {
  const std::string list = value_of(variables, name);
  std::size_t node = BATON_TRY(read_count(variables, "SLURM_NODEID"));
  for (const std::string_view item : split(list, ',')) {
    const std::size_t tasks_end = item.find("(x");
    std::size_t nodes = 1;
    if (tasks_end != std::string_view::npos && item.ends_with(')'))
      nodes = BATON_TRY(parse_count(name, item.substr(tasks_end + 2, item.size() - tasks_end - 3)));
    if (node < nodes) return parse_count(name, item.substr(0, tasks_end));
    node -= nodes;
  }
  return fail("{}=\"{}\" does not reach this SLURM_NODEID", name, list);
}

struct Launcher {
  const char* index;
  const char* count;
  Result<std::size_t> (*read)(const Variables&, std::string_view name);
};

// Slurm comes last: inside an allocation, mpirun's ranks inherit the variables of its daemon.
constexpr Launcher launchers[] = {
    {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", read_count},
    {"MPI_LOCALRANKID", "MPI_LOCALNRANKS", read_count},
    {"SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", read_slurm_count}};

}  // namespace

Result<LocalRank> find_local_rank(const Variables& variables) {
  for (const Launcher& launcher : launchers) {
    // A batch script has SLURM_LOCALID too, but is no step.
    if (value_of(variables, launcher.index).empty() || value_of(variables, launcher.count).empty())
      continue;
    const LocalRank rank{BATON_TRY(read_count(variables, launcher.index)),
                         BATON_TRY(launcher.read(variables, launcher.count))};
    if (rank.index >= rank.count)
      return fail("{} is {}, but {} gives this node {} ranks", launcher.index, rank.index,
                  launcher.count, rank.count);
    return rank;
  }
  return LocalRank{};
}

}  // namespace baton::tools
