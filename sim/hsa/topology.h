// The simulated machine: one CPU agent, the GPU agents, and their memory pools. It never changes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/gfx9/interpreter.h"
#include "sim/hsa/hsa_api.h"

namespace baton::sim::hsa {

struct Architecture {
  const char* name;
  uint32_t machine;  // As in a code object's e_flags.
  const char* generic_name;
  uint32_t generic_machine;  // 0 if no generic target covers it.
  uint32_t chip_id;
  uint32_t wave_size;
  uint32_t compute_units;
  bool has_xnack_and_sramecc;
  std::optional<gfx9::Processor> interpreted_as;  // Empty if its kernels are not run.
};

struct Pool {
  int owner;  // A device number, or kHost.
  hsa_amd_segment_t segment;
  uint32_t flags;
};

struct Agent {
  int device;    // Its place among the visible GPUs, or kHost.
  int physical;  // Its place among all GPUs, before ROCR_VISIBLE_DEVICES.
  std::string uuid;
  std::vector<Pool> pools;
};

struct Topology {
  Architecture architecture;
  bool is_apu = false;
  bool xnack = false;
  bool locks_by_userptr = false;  // Otherwise by SVM.
  bool copies_by_blit = false;    // Otherwise by SDMA.
  bool is_old_release = false;    // Answers some queries as ROCm 5.2 does.
  std::vector<std::string> isa_names;
  std::vector<Agent> agents;  // The CPU comes first.

  int gpu_count() const { return static_cast<int>(agents.size()) - 1; }
};

inline constexpr uint32_t kMaxGroupSize = 1024;
inline constexpr uint32_t kLdsBytes = 64 << 10;
inline constexpr uint32_t kMinQueueSize = 64;
inline constexpr uint32_t kMaxQueueSize = 128 << 10;
inline constexpr uint32_t kMaxQueues = 128;

// Reads the environment on first use.
const Topology& topology();

hsa_agent_t agent_handle(int device);
hsa_amd_memory_pool_t pool_handle(const Pool& pool);

// Null for a handle that names nothing.
const Agent* find_agent(hsa_agent_t handle);
const Pool* find_pool(hsa_amd_memory_pool_t handle);

}  // namespace baton::sim::hsa
