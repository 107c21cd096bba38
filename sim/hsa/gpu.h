// What one GPU's queues and engines share. Everything here needs the scheduler's mutex.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "sim/core/range_set.h"
#include "sim/gfx9/interpreter.h"
#include "sim/hsa/code_object.h"
#include "sim/hsa/copy_engine.h"

namespace baton::sim::hsa {

// Device memory on which the GPU's caches and the world outside them disagree. It has its own
// mutex, since kernels run without the scheduler's.
struct Incoherence {
  std::mutex mutex;
  RangeSet awaiting_acquire;  // Written by copies since the last system-scope acquire.
  RangeSet awaiting_release;  // Written by kernels since the last system-scope release.
};

class Gpu {
 public:
  explicit Gpu(int number);

  int number() const { return number_; }

  // The engine for a copy that this GPU carries out, given the call's agent arguments.
  CopyEngine& engine_for(int source_device, int destination_device, uint64_t size);
  bool is_copying() const;
  std::string describe_stalls();

  void acquire(hsa_fence_scope_t scope);
  void release(hsa_fence_scope_t scope);
  Incoherence& incoherence() { return incoherence_; }

  // A halted GPU finishes nothing more.
  bool is_halted() const { return halted_; }
  bool is_lost() const { return lost_; }
  void raise_memory_fault(uint64_t address, const std::string& cause);
  void lose();

  void note_destroyed_queue() { has_destroyed_queue_ = true; }
  // What the driver does when an allocation fails.
  void reclaim_scratch() const;

  void add_kernels(const LoadedCode& code);
  void remove_kernels(const LoadedCode& code);
  // Null unless the address is that of a kernel descriptor in a frozen executable.
  const Symbol* find_kernel(uint64_t descriptor) const;
  const std::shared_ptr<gfx9::CodeCache>& code_cache();

 private:
  enum EngineIndex { kToDevice, kToHost, kPeer, kBlit, kEngineCount };

  void halt(hsa_amd_event_type_t event_type, uint64_t address);

  int number_;
  bool halted_ = false;
  bool lost_ = false;
  bool has_destroyed_queue_ = false;
  Incoherence incoherence_;
  std::map<uint64_t, const Symbol*> kernels_;
  std::shared_ptr<gfx9::CodeCache> code_cache_;
  CopyEngine engines_[kEngineCount];
};

// Also counts the device as used.
Gpu& use_gpu(int device);
// Those that have been used.
std::vector<Gpu*> gpus_in_use();
CopyEngine& cpu_copy_engine();
void destroy_all_gpus();

// Applies the fence rules to a copy made outside the GPUs' caches. Either block may be null.
void note_copy(const Block* destination_block, uint64_t destination, const Block* source_block,
               uint64_t source, uint64_t size);

}  // namespace baton::sim::hsa
