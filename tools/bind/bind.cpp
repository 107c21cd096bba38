#include "tools/bind/bind.h"

#include "common/base/setting_values.h"
#include "tools/bind/topology.h"
#include "tools/launch/launch.h"
#include "tools/program/device_survey.h"

namespace baton::tools {
namespace {

// Null for a plugin whose devices cannot be hidden.
const char* visibility_variable(const Backend& backend) {
  for (const GpuVendor& vendor : gpu_vendors)
    if (vendor.plugin == backend.name()) return vendor.visibility_variable;
  return nullptr;
}

// A driver numbers the GPUs in the order of that list, if there is one.
std::string name_in_list(const std::string& list, std::size_t device) {
  const std::vector<std::string> entries = split(list, ',');
  return device < entries.size() ? std::string(trim(entries[device])) : std::to_string(device);
}

// One line, NAME=VALUE, for each vendor that has a usable GPU.
Result<std::string> choose_gpus(const Variables& variables, std::span<const Carrier> program) {
  const LocalRank rank = BATON_TRY(find_local_rank(variables));
  const Topology topology = BATON_TRY(Topology::load());
  std::string assignments;
  std::string reasons;
  for (const auto& backend : BATON_TRY(load_backends(value_of(variables, "LIBOMPTARGET_PLUGIN")))) {
    const char* variable = visibility_variable(*backend);
    const auto usable =
        variable ? usable_devices(*backend, program) : fail("its devices cannot be bound");
    if (!usable) {
      reasons += fmt::format("; {}: {}", backend->name(), usable.error().message);
      continue;
    }
    std::vector<GpuPlacement> gpus;
    for (const std::size_t device : *usable)
      gpus.push_back(topology.place((*backend->discover())[device].pci_address));
    const std::size_t device = (*usable)[choose_gpu(rank, topology.own_cores(), gpus)];
    assignments +=
        fmt::format("{}={}\n", variable, name_in_list(value_of(variables, variable), device));
  }
  if (assignments.empty()) return fail("--bind found no GPU{}", reasons);
  return assignments;
}

}  // namespace

Result<> bind_to_gpu(Invocation& invocation, bool simulate) {
  Variables& variables = invocation.variables;
  if (const std::string asked = value_of(variables, "OMP_DEFAULT_DEVICE");
      !trim(asked).empty() && trim(asked) != "0")
    return fail("--bind makes the chosen GPU device 0, so unset OMP_DEFAULT_DEVICE={}", asked);

  const auto program =
      BATON_TRY(BATON_TRY(LinkedProgram::inspect(invocation.path, variables)).carriers());
  const std::string assignments =
      BATON_TRY(ask_drivers(variables, simulate, [&] { return choose_gpus(variables, program); }));
  for (const std::string& line : split(assignments, '\n'))
    if (const std::size_t equals = line.find('='); equals != std::string::npos)
      variables[line.substr(0, equals)] = line.substr(equals + 1);
  return {};
}

}  // namespace baton::tools
