#include "sim/hsa/topology.h"

#include <algorithm>
#include <sstream>

#include "sim/core/address_space.h"
#include "sim/core/choices.h"
#include "sim/core/report.h"
#include "sim/core/settings.h"

namespace baton::sim::hsa {
namespace {

constexpr Architecture kArchitectures[] = {
    {"gfx906", 0x2f, "gfx9-generic", 0x51, 0x66a1, 64, 60, true},
    {"gfx908", 0x30, nullptr, 0, 0x738c, 64, 120, true},
    {"gfx90a", 0x3f, nullptr, 0, 0x740c, 64, 104, true, gfx9::Processor::gfx90a},
    {"gfx942", 0x4c, "gfx9-4-generic", 0x5f, 0x74a1, 64, 304, true, gfx9::Processor::gfx942},
    {"gfx950", 0x4f, "gfx9-4-generic", 0x5f, 0x75a0, 64, 256, true, gfx9::Processor::gfx950},
    {"gfx1030", 0x36, "gfx10-3-generic", 0x53, 0x73bf, 32, 80, false},
    {"gfx1100", 0x41, "gfx11-generic", 0x54, 0x744c, 32, 96, false},
    {"gfx1201", 0x4e, "gfx12-generic", 0x59, 0x7550, 32, 64, false},
};
constexpr uint64_t kFirstAgentHandle = 0xa6e0'0000;

bool take_suffix(std::string_view& name, std::string_view suffix) {
  const bool is_there = name.ends_with(suffix);
  if (is_there) name.remove_suffix(suffix.size());
  return is_there;
}

void choose_architecture(Topology& machine) {
  std::string_view name = settings().arch;
  // The simulated CUDA driver shares the setting.
  if (name.empty() || name.starts_with("sm_")) name = "gfx90a";
  const bool predates_generic_targets = take_suffix(name, ":nogeneric");
  machine.is_apu = take_suffix(name, ":apu");
  std::string names;
  for (const Architecture& architecture : kArchitectures) {
    names += fmt::format("{}, ", architecture.name);
    if (name != architecture.name) continue;
    machine.architecture = architecture;
    if (machine.is_apu) machine.architecture.chip_id &= ~1U;  // As on MI300A.
    if (predates_generic_targets) {
      machine.architecture.generic_name = nullptr;
      machine.architecture.generic_machine = 0;
    }
    return;
  }
  reject_setting("BATON_SIM_ARCH",
                 "one of " + names +
                     "then :apu for an APU, then :nogeneric for a driver without generic targets");
}

std::string isa_name(const Topology& machine, const char* processor) {
  const char* features = machine.xnack ? ":sramecc+:xnack+" : ":sramecc+:xnack-";
  return fmt::format("amdgcn-amd-amdhsa--{}{}", processor,
                     machine.architecture.has_xnack_and_sramecc ? features : "");
}

std::string gpu_uuid(int physical) { return fmt::format("GPU-{:02x}5151ba70000000", physical); }

// The physical GPU that an entry of ROCR_VISIBLE_DEVICES names alone, or -1.
int match_gpu(const std::string& entry) {
  int match = -1;
  for (int physical = 0; physical < settings().device_count; ++physical) {
    const bool by_uuid = entry.starts_with("GPU-") && gpu_uuid(physical).starts_with(entry);
    if (!by_uuid && entry != std::to_string(physical)) continue;
    if (match >= 0) return -1;
    match = physical;
  }
  return match;
}

std::vector<int> visible_gpus() {
  std::vector<int> visible;
  const char* filter = std::getenv("ROCR_VISIBLE_DEVICES");
  if (filter == nullptr) {
    for (int physical = 0; physical < settings().device_count; ++physical) {
      visible.push_back(physical);
    }
    return visible;
  }
  std::istringstream entries(filter);
  for (std::string entry; std::getline(entries >> std::ws, entry, ',');) {
    const int physical = match_gpu(entry);
    if (physical < 0 || std::ranges::count(visible, physical) > 0) break;
    visible.push_back(physical);
  }
  return visible;
}

std::vector<Pool> make_pools(int owner) {
  constexpr uint32_t kKernarg = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  constexpr uint32_t kFine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  constexpr uint32_t kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  constexpr uint32_t kExtendedFine = 8;
  constexpr auto kGlobal = HSA_AMD_SEGMENT_GLOBAL;
  std::vector<Pool> pools;
  if (owner == kHost) {
    pools = {{owner, kGlobal, kFine},
             {owner, kGlobal, kExtendedFine},
             {owner, kGlobal, kKernarg | kFine},
             {owner, kGlobal, kCoarse}};
  } else {
    pools = {{owner, kGlobal, kCoarse}, {owner, kGlobal, kFine}, {owner, HSA_AMD_SEGMENT_GROUP, 0}};
  }
  if (seed_has("pools are listed backwards")) std::ranges::reverse(pools);
  return pools;
}

// A variable of the real driver's that turns something off, or else the seed's choice.
bool is_turned_off(const char* variable, std::string_view habit, uint64_t one_in) {
  const std::string value = environment_value(variable);
  return value.empty() ? seed_has(habit, one_in) : value == "0";
}

Topology make_topology() {
  Topology machine;
  choose_architecture(machine);
  const Architecture& architecture = machine.architecture;
  machine.xnack = architecture.has_xnack_and_sramecc && environment_value("HSA_XNACK") == "1";
  machine.locks_by_userptr = is_turned_off("HSA_USE_SVM", "locks by userptr", 2);
  machine.copies_by_blit = is_turned_off("HSA_ENABLE_SDMA", "copies by blit kernels", 3);
  machine.is_old_release = !machine.is_apu && seed_has("an old release", 4);
  machine.isa_names.push_back(isa_name(machine, architecture.name));
  if (architecture.generic_name != nullptr) {
    machine.isa_names.push_back(isa_name(machine, architecture.generic_name));
  }
  machine.agents.push_back({kHost, kHost, "CPU-XX", make_pools(kHost)});
  for (const int physical : visible_gpus()) {
    const int device = machine.gpu_count();
    machine.agents.push_back({device, physical, gpu_uuid(physical), make_pools(device)});
  }
  return machine;
}

}  // namespace

const Topology& topology() {
  static const Topology& instance = *new Topology(make_topology());
  return instance;
}

hsa_agent_t agent_handle(int device) { return {kFirstAgentHandle + (device - kHost)}; }

hsa_amd_memory_pool_t pool_handle(const Pool& pool) { return {reinterpret_cast<uint64_t>(&pool)}; }

const Agent* find_agent(hsa_agent_t handle) {
  const uint64_t index = handle.handle - kFirstAgentHandle;
  return index < topology().agents.size() ? &topology().agents[index] : nullptr;
}

const Pool* find_pool(hsa_amd_memory_pool_t handle) {
  for (const Agent& agent : topology().agents) {
    for (const Pool& pool : agent.pools) {
      if (pool_handle(pool).handle == handle.handle) return &pool;
    }
  }
  return nullptr;
}

}  // namespace baton::sim::hsa
