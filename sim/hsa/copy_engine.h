// One ring of asynchronous copies, shared by every thread of the process.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "sim/core/address_space.h"
#include "sim/core/scheduler.h"
#include "sim/hsa/signals.h"

namespace baton::sim::hsa {

class Gpu;

struct CopyRequest {
  uint64_t destination;
  uint64_t source;
  uint64_t size;
  std::span<const hsa_signal_t> dependencies;
  hsa_signal_t completion;
};

class CopyEngine : public Actor {
 public:
  // In either kind, a copy with an unmet dependency holds up all that follow it.
  enum class Order { Fifo, Any };

  // `gpu` is null for the engine that copies between CPU agents.
  CopyEngine(Gpu* gpu, const char* name, Order order) : gpu_(gpu), name_(name), order_(order) {}
  ~CopyEngine() override;

  // Stops the process if the request breaks a rule.
  void submit(const CopyRequest& request);
  Step step() override;

  // For the whole process, and the copies that are submitted from now on.
  static inline bool profiles_copies = false;

  bool is_busy() const { return !copies_.empty(); }
  // What it is stuck on, as a clause that starts with "; ", or nothing.
  std::string describe_stall();

 private:
  struct Copy {
    uint64_t destination;
    uint64_t source;
    uint64_t size;
    BlockUse destination_block;
    BlockUse source_block;
    std::vector<SignalUse> dependencies;
    SignalUse completion;
    bool is_profiled = false;
  };

  int device() const;
  size_t count_ready_copies();
  std::byte* reach(const BlockUse& block, uint64_t address, uint64_t size, bool writing);
  void execute(Copy& copy);

  Gpu* gpu_;
  const char* name_;
  Order order_;
  bool scheduled_ = false;
  std::deque<Copy> copies_;
};

}  // namespace baton::sim::hsa
