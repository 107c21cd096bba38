// The host's end of one request: a fixed series of steps, each of which moves one packet for every
// lane that takes part. The device always sends first. One thread at a time.
//
// Whatever is received is a private copy, so a kernel cannot change it after it has been checked.
#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "baton/result.h"
#include "common/rpc/mailboxes.h"

namespace baton::rpc {

// These have an element for each lane that takes part, in the lanes' order.
using Packets = std::vector<Packet>;
using Texts = std::vector<std::string>;

// The most that all lanes together may move in one series of bytes.
inline constexpr std::uint64_t max_request_bytes = 256 << 20;

// Sleeps between two looks at memory that the device may write. The longer nothing has happened,
// the longer it sleeps: a sixteenth of that time, up to 10 ms.
void wait_briefly(std::chrono::steady_clock::time_point quiet_since);

// A callback has LLVM 23's own port code inlined, and runs it on this. So the layout is ABI.
struct PortState {
  const Mailboxes* mailboxes;
  std::uint64_t host_lanes = 1;
  std::uint32_t lanes;
  std::uint32_t index;
  std::uint32_t host_word;
  bool has_just_received = false;
  bool owns_packets = true;
};
static_assert(offsetof(PortState, lanes) == 16 && offsetof(PortState, owns_packets) == 29);
static_assert(offsetof(Mailboxes, device_words) == 16 && offsetof(Mailboxes, packets) == 40);

class Port {
 public:
  // For a port that the host owns. A wait for the device fails once `is_stopping` is set.
  static Result<Port> open(const Mailboxes& mailboxes, std::uint32_t index, std::uint32_t lanes,
                           const std::atomic<bool>& is_stopping);

  std::uint32_t opcode() const { return opcode_; }
  std::size_t lane_count() const { return slots_.size(); }
  PortState& state() { return state_; }

  Result<Packets> receive();
  Result<> send(const Packets& packets);

  // Sends each lane a packet that starts with what the function gives for its number.
  template <class Function>
  Result<> reply(Function function) {
    Packets packets(slots_.size());
    for (std::size_t lane = 0; lane < packets.size(); ++lane)
      packets[lane][0] = static_cast<std::uint64_t>(function(lane));
    return send(packets);
  }

  // Bytes of any length, which take as many steps as the longest needs.
  Result<Texts> receive_bytes();
  Result<> send_bytes(const Texts& texts);

  // Leaves the port to the device, for another request.
  void close();

 private:
  Port(const PortState& state, const std::atomic<bool>& is_stopping)
      : state_(state), is_stopping_(&is_stopping) {}

  Result<> wait_for_packets();
  void hand_over();

  PortState state_;
  const std::atomic<bool>* is_stopping_;
  std::uint32_t opcode_ = 0;
  std::vector<Packet*> slots_;
};

// Adds one lane's size to a request's total, unless that would pass the limit.
Result<> add_to_total(std::uint64_t& total, std::uint64_t size);

}  // namespace baton::rpc
