#include "sim/kfd/sdma_ring.h"

#include <algorithm>
#include <cstring>

#include "sim/core/counters.h"
#include "sim/core/report.h"
#include "sim/kfd/events.h"
#include "sim/kfd/machine.h"

namespace baton::sim::kfd {
namespace {

// A long copy lets the other rings take a turn after this many bytes.
constexpr uint64_t kBytesPerStep = 1 << 20;

// The low 16 bits of a packet's first word: an operation, and above it a variant.
enum class SdmaOperation : uint16_t {
  Nothing = 0,
  LinearCopy = 1,
  Store = 5,
  Interrupt = 6,
  Poll = 8,
  Atomic = 10,
  Fill = 11,
  Timestamp = 13 | 2 << 8,
};

class SdmaRing final : public Ring {
 public:
  using Ring::Ring;

 private:
  // What an operation returns while its packet is not finished. Otherwise it returns the packet's
  // length in 32-bit words.
  static constexpr uint32_t kUnfinished = 0;

  // The value is the write position: the bytes that were ever put into the ring.
  void on_doorbell(uint64_t value) override { written_ = value; }

  bool advance() override {
    if (read_ >= written_) return false;
    const uint64_t moved_before = bytes_moved_;
    const uint32_t words = run_packet();
    if (words == kUnfinished) return bytes_moved_ != moved_before;
    read_ += 4 * words;
    bytes_moved_ = 0;
    std::atomic_ref(view_.at<uint64_t>(description_.read_pointer_address)).store(read_);
    view_.forget();
    return true;
  }

  uint32_t word(uint32_t index) {
    return view_.at<const uint32_t>(description_.ring_base_address +
                                    (read_ + 4 * index) % description_.ring_size);
  }
  uint64_t two_words(uint32_t index) { return word(index) | uint64_t{word(index + 1)} << 32; }

  uint32_t run_packet() {
    const uint32_t header = word(0);
    const auto operation = static_cast<SdmaOperation>(header & 0xffff);
    if (operation == SdmaOperation::Nothing) return 1 + (header >> 16 & 0x3fff);  // Padding.
    const uint32_t words = run_operation(operation, header);
    if (words != kUnfinished) count(Counter::sdma_packets);
    return words;
  }

  uint32_t run_operation(SdmaOperation operation, uint32_t header) {
    switch (operation) {
      case SdmaOperation::LinearCopy:
        return copy();
      case SdmaOperation::Store:
        std::atomic_ref(view_.at<uint32_t>(two_words(1))).store(word(3));
        return 4;
      case SdmaOperation::Interrupt:
        set_event(word(1) & 0xfffffff);
        return 2;
      case SdmaOperation::Poll:
        return poll(header);
      case SdmaOperation::Atomic:
        return add(header);
      case SdmaOperation::Fill:
        return fill(header);
      case SdmaOperation::Timestamp:
        view_.at<uint64_t>(two_words(1)) = gpu_ticks();
        return 3;
      default:
        refuse(header);
    }
  }

  [[noreturn]] void refuse(uint32_t header) const {
    stop(
        fmt::format("SDMA operation {}, variant {} (header {:#010x}, in queue {}) is not simulated",
                    header & 0xff, header >> 8 & 0xff, header, description_.queue_id));
  }

  void note_copy(uint64_t source, uint64_t destination, uint64_t size) const {
    const int from = buffers().owner_of(source);
    const int to = buffers().owner_of(destination);
    if (from != kHost && to != kHost && from != to) count(Counter::peer_copies);
    count(Counter::engine_copies);
    count(Counter::bytes_copied, size);
    note_device_used(gpu_);
    trace("copy device={} queue={} bytes={}", gpu_, description_.queue_id, size);
  }

  uint32_t copy() {
    const uint64_t size = (word(1) & 0x3fff'ffff) + 1;
    const uint64_t source = two_words(3);
    const uint64_t destination = two_words(5);
    if (bytes_moved_ == 0) note_copy(source, destination, size);
    const auto from = view_.bytes_from(source + bytes_moved_, gfx9::Access::read);
    const auto to = view_.bytes_from(destination + bytes_moved_, gfx9::Access::write);
    const uint64_t piece = std::min({size - bytes_moved_, from.size(), to.size(), kBytesPerStep});
    {
      const Scheduler::Unlocked unlocked;
      std::memmove(to.data(), from.data(), piece);
    }
    return (bytes_moved_ += piece) == size ? 7 : kUnfinished;
  }

  uint32_t fill(uint32_t header) {
    constexpr uint32_t kByWords = 2;
    if (header >> 30 != kByWords) refuse(header);
    const uint64_t size = (word(4) & 0x3fff'fffc) + 4;
    const auto to = view_.bytes_from(two_words(1) + bytes_moved_, gfx9::Access::write);
    const uint64_t piece = std::min({size - bytes_moved_, to.size(), kBytesPerStep});
    std::fill_n(reinterpret_cast<uint32_t*>(to.data()), piece / 4, word(3));
    return (bytes_moved_ += piece) == size ? 5 : kUnfinished;
  }

  // Holds up the whole ring until a word of memory has the wanted value.
  uint32_t poll(uint32_t header) {
    constexpr uint32_t kFlushHostWrites = 0x8;  // In this form it polls nothing.
    constexpr uint32_t kUntilMemoryEquals = 0xb000'0008;
    if (header == kFlushHostWrites) return 6;
    if (header != kUntilMemoryEquals) refuse(header);
    const uint32_t value =
        __atomic_load_n(&view_.at<const uint32_t>(two_words(1)), __ATOMIC_SEQ_CST);
    return (value & word(4)) == word(3) ? 6 : kUnfinished;
  }

  uint32_t add(uint32_t header) {
    constexpr uint32_t kAdd64 = 47;
    if (header >> 25 != kAdd64) refuse(header);
    std::atomic_ref(view_.at<uint64_t>(two_words(1))) += two_words(3);
    return 8;
  }

  uint64_t written_ = 0;
  uint64_t read_ = 0;
  uint64_t bytes_moved_ = 0;  // By the current packet.
};

}  // namespace

std::unique_ptr<Ring> make_sdma_ring(const kfd_ioctl_create_queue_args& request) {
  return std::make_unique<SdmaRing>(request);
}

}  // namespace baton::sim::kfd
