// An AQL ring and its packet processor. Everything here needs the scheduler's mutex.
//
// A packet is noticed (copied and checked) at the first driver call after its header store,
// launched once the doorbell covers it, and finished some steps later.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "sim/core/scheduler.h"
#include "sim/hsa/kernel_run.h"

namespace baton::sim::hsa {

class Queue : public Actor {
 public:
  using ErrorCallback = void (*)(hsa_status_t, hsa_queue_t*, void*);

  Queue(Gpu& gpu, uint32_t size, hsa_queue_type32_t type, ErrorCallback callback, void* data);
  ~Queue() override;

  hsa_queue_t* handle() { return &shared_.hsa_queue; }
  Gpu& gpu() const { return gpu_; }

  uint64_t read_index() const { return shared_.read_dispatch_id; }
  uint64_t write_index() const { return shared_.write_dispatch_id; }
  void set_write_index(uint64_t index) { shared_.write_dispatch_id = index; }
  bool is_full() const { return write_index() - read_index() >= ring_.size(); }

  // Applies to the packets that are published from now on.
  void set_profiled(bool is_profiled) { is_profiled_ = is_profiled; }

  void notice_packets();
  void ring_doorbell(uint64_t packet_id);
  Step step() override;

  // Stops the process under `rule` if a slot is unpublished or a packet could still finish.
  void require_drained(std::string_view rule) const;
  // What it is stuck on, as a clause that starts with "; ", or nothing.
  std::string describe_stall();

 private:
  struct Launched {
    std::unique_ptr<Packet> packet;
    std::unique_ptr<KernelRun> kernel;
    uint64_t start_ticks = system_ticks();
  };

  Slot& slot_of(uint64_t packet_id) { return ring_[packet_id % ring_.size()]; }
  bool is_stopped() const;
  bool can_launch_next() const;
  void launch_next();
  void check_slot(const Packet& packet);
  void free_slots_before(uint64_t packet_id);
  bool can_advance(Launched& launched);
  bool run_kernel(Launched& launched);
  void report_fault(const Packet& packet, const gfx9::Fault& fault);
  void suspend(hsa_status_t status, const std::string& cause);
  void finish(size_t index);

  amd_queue_t shared_{};  // What the program and its kernels see.
  Gpu& gpu_;
  ErrorCallback error_callback_;
  void* callback_data_;
  std::vector<Slot> ring_;
  std::shared_ptr<Signal> doorbell_;
  bool starts_before_doorbell_;
  bool frees_slots_late_;
  uint64_t noticed_ = 0;  // How many packets have been noticed,
  uint64_t rung_ = 0;     // and how many the doorbell has covered.
  std::deque<std::unique_ptr<Packet>> waiting_;
  std::vector<Launched> launched_;
  size_t turn_ = 0;
  bool suspended_ = false;
  bool is_profiled_ = false;
};

// All that exist.
std::vector<std::unique_ptr<Queue>>& queues();

}  // namespace baton::sim::hsa
