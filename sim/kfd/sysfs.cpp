#include "sim/kfd/sysfs.h"

#include <fmt/core.h>
#include <unistd.h>

#include <map>

#include "sim/core/settings.h"
#include "sim/kfd/machine.h"

namespace baton::sim::kfd {
namespace {

using Tree = std::map<std::string, std::string>;  // Each file's text, by its path.

// Node 0 is the CPU, and the GPUs follow it.
constexpr int kCpuNode = 0;

std::string properties(std::initializer_list<std::pair<const char*, uint64_t>> values) {
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format("{} {}\n", name, value);
  return text;
}

// The GPUs hang on PCIe, and form one xGMI hive.
void add_links(Tree& tree, int node) {
  constexpr int kPcie = 2, kXgmi = 11;
  constexpr int kFlagsAreValid = 1, kNoAtomics = 4 | 8;
  int index = 0;
  for (int other = 0; other <= machine().gpu_count; ++other) {
    if (other == node) continue;
    const bool to_host = node == kCpuNode || other == kCpuNode;
    const bool has_atomics = !to_host || machine().has_link_atomics;
    tree[fmt::format("nodes/{}/io_links/{}/properties", node, index++)] =
        properties({{"type", to_host ? kPcie : kXgmi},
                    {"node_from", node},
                    {"node_to", other},
                    {"weight", to_host ? 20 : 15},
                    {"min_bandwidth", 312},
                    {"max_bandwidth", 64000},
                    {"flags", kFlagsAreValid | (has_atomics ? 0 : kNoAtomics)}});
  }
}

void add_node(Tree& tree, int node, uint32_t id, const std::string& own_properties, int heap_type,
              uint64_t memory_bytes) {
  const std::string folder = fmt::format("nodes/{}/", node);
  tree[folder + "gpu_id"] = fmt::format("{}\n", id);
  tree[folder + "properties"] =
      own_properties + properties({{"mem_banks_count", 1},
                                   {"caches_count", 0},
                                   {"io_links_count", machine().gpu_count},
                                   {"p2p_links_count", 0}});
  tree[folder + "mem_banks/0/properties"] =
      properties({{"heap_type", heap_type}, {"size_in_bytes", memory_bytes}, {"flags", 0}});
  add_links(tree, node);
}

void add_cpu(Tree& tree) {
  constexpr int kSystemHeap = 0;
  add_node(tree, kCpuNode, 0,
           properties({{"cpu_cores_count", sysconf(_SC_NPROCESSORS_ONLN)},
                       {"simd_count", 0},
                       {"cpu_core_id_base", 0},
                       {"max_engine_clk_ccompute", 2000}}),
           kSystemHeap, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

uint32_t gpu_capabilities() {
  constexpr uint32_t kAqlDoorbells = 2 << 12;
  constexpr uint32_t kSramEcc = 1 << 26;
  constexpr uint32_t kSvm = 1 << 27;
  constexpr uint32_t kFirmwareReportsExceptions = 1 << 29;
  return kAqlDoorbells | kSramEcc | kFirmwareReportsExceptions | (machine().has_svm ? kSvm : 0);
}

void add_gpu(Tree& tree, int gpu) {
  constexpr int kHostVisibleHeap = 1, kPrivateHeap = 2;
  constexpr uint32_t kSimdsPerUnit = 4;
  const GpuModel& model = machine().model;
  // The bus addresses are those of the simulated HSA library, which `baton run --bind` asks.
  const std::string own_properties =
      properties({{"cpu_cores_count", 0},
                  {"simd_count", model.compute_units * kSimdsPerUnit},
                  {"simd_id_base", 0x8000'1000},
                  {"max_waves_per_simd", 8},
                  {"lds_size_in_kb", 64},
                  {"num_gws", 64},
                  {"wave_front_size", 64},
                  {"array_count", model.shader_arrays},
                  {"simd_arrays_per_engine", 1},
                  {"cu_per_simd_array", (model.compute_units - 1) / model.shader_arrays + 1},
                  {"simd_per_cu", kSimdsPerUnit},
                  {"max_slots_scratch_cu", 32},
                  {"gfx_target_version", model.target_version},
                  {"vendor_id", 0x1002},
                  {"device_id", model.pci_device},
                  {"location_id", (0xc1 + gpu) << 8},
                  {"domain", 0},
                  {"drm_render_minor", kFirstRenderMinor + gpu},
                  {"hive_id", machine().gpu_count > 1 ? 1 : 0},
                  {"num_sdma_engines", 2},
                  {"num_sdma_xgmi_engines", 3},
                  {"num_sdma_queues_per_engine", 8},
                  {"num_cp_queues", 24},
                  {"max_engine_clk_fcompute", 1700},
                  {"fw_version", 78},
                  {"sdma_fw_version", 8},
                  {"capability", gpu_capabilities()},
                  {"unique_id", static_cast<uint64_t>(gpu) << 56 | 0x51'51ba'7000'0000},
                  {"num_xcc", model.dies}});
  add_node(tree, gpu + 1, gpu_id(gpu), own_properties,
           machine().has_large_bar ? kHostVisibleHeap : kPrivateHeap,
           settings().device_memory_bytes);
}

const Tree& topology_tree() {
  static const Tree& instance = *[] {
    auto* tree =
        new Tree{{"generation_id", "1\n"},
                 {"system_properties",
                  properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}})}};
    add_cpu(*tree);
    for (int gpu = 0; gpu < machine().gpu_count; ++gpu) add_gpu(*tree, gpu);
    return tree;
  }();
  return instance;
}

}  // namespace

std::optional<std::string> read_topology_file(const std::string& path) {
  const auto file = topology_tree().find(path);
  return file == topology_tree().end() ? std::nullopt : std::optional(file->second);
}

std::vector<std::string> list_topology_folder(const std::string& path) {
  const std::string prefix = path.empty() || path.ends_with('/') ? path : path + '/';
  std::vector<std::string> names;
  for (const auto& [file, text] : topology_tree()) {
    if (!file.starts_with(prefix)) continue;
    std::string name = file.substr(prefix.size(), file.find('/', prefix.size()) - prefix.size());
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace baton::sim::kfd
