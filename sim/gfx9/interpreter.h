// Executes gfx90a and gfx942 machine code. This header is all that a simulated driver needs.
//
// Nothing here is thread-safe: one thread at a time uses a CodeCache and the dispatches that share
// it. Host threads may touch global memory meanwhile, since kernels use real atomics on it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace baton::sim::gfx9 {

/// Flat addresses in these two 4 GiB windows mean LDS and scratch. Code object v4 reads their upper
/// halves from the queue, at amd_queue_t's group_ and private_segment_aperture_base_hi.
inline constexpr uint64_t kSharedAperture = 0x0001'0000'0000'0000;
inline constexpr uint64_t kPrivateAperture = 0x0002'0000'0000'0000;

/// The rate of the clock that s_memrealtime reads.
inline constexpr uint64_t kRealTimeClockHertz = 100'000'000;

/// Whose instruction set and kernel ABI the code follows. Of gfx950's instructions, only those that
/// it shares with gfx942 execute.
enum class Processor : uint8_t { gfx90a, gfx942, gfx950 };

/// Atomic instructions ask for `write`.
enum class Access : uint8_t { read, write, execute };

/// The device addresses [base, base + size), whose bytes lie at `host`.
struct Region {
  uint64_t base = 0;
  uint64_t size = 0;
  std::byte* host = nullptr;
};

/// The address space that a kernel sees.
class Memory {
 public:
  virtual ~Memory() = default;

  /// The whole range around `address` that permits `access`, or an empty region if none does.
  /// The answer must hold until the current Dispatch::run returns; it is not used after that.
  virtual Region translate(uint64_t address, Access access) = 0;
};

class DecodedCode;

/// Instructions decoded so far, by address. Drop it when the code at any of them is unloaded.
class CodeCache {
 public:
  CodeCache();
  ~CodeCache();
  CodeCache(const CodeCache&) = delete;
  CodeCache& operator=(const CodeCache&) = delete;

  DecodedCode& decoded(Processor processor);

 private:
  std::map<Processor, std::unique_ptr<DecodedCode>> decoded_;
};

/// A kernel dispatch packet, and what the packet processor adds to it.
struct Launch {
  uint64_t kernel_descriptor = 0;
  uint64_t kernarg_address = 0;
  uint64_t packet_address = 0;  ///< Kernels read the packet, so Memory must translate it.
  uint64_t queue_address = 0;   ///< Likewise, for code object v4.
  uint64_t dispatch_id = 0;
  std::array<uint32_t, 3> grid_size{1, 1, 1};  ///< In work-items.
  std::array<uint32_t, 3> group_size{1, 1, 1};
  uint32_t group_segment_size = 0;
  uint32_t private_segment_size = 0;
  uint64_t seed = 0;  ///< 0 runs groups and waves in order; others shuffle them and vary slices.
  Processor processor = Processor::gfx90a;
};

enum class FaultKind : uint8_t {
  memory,               ///< Memory refused `address`, or an atomic's address is misaligned.
  trap,                 ///< s_trap, as from abort or a failed assert.
  unsupported,          ///< An opcode, operand or modifier that the interpreter lacks.
  illegal_instruction,  ///< Bytes that are no instruction, or a register not allocated.
  lds_overrun,
  scratch_overrun,
  invalid_launch,  ///< Sizes or a kernel descriptor that the hardware cannot launch.
};

struct Fault {
  FaultKind kind = FaultKind::memory;
  uint64_t address = 0;  ///< What was accessed, for memory faults and overruns.
  Access access = Access::read;
  uint64_t program_counter = 0;
  std::string message;  ///< One line that names the cause, the instruction and the wave.
};

enum class Status : uint8_t { running, done, faulted };

/// One kernel launch, run in slices so that a driver can interleave it with other work.
class Dispatch {
 public:
  /// Touches no memory yet. `code` and `memory` must outlive the dispatch.
  Dispatch(const Launch& launch, CodeCache& code, Memory& memory);
  ~Dispatch();
  Dispatch(const Dispatch&) = delete;
  Dispatch& operator=(const Dispatch&) = delete;

  /// Runs up to `instruction_budget` wave instructions. `done` and `faulted` are final.
  Status run(uint64_t instruction_budget);

  /// Why run returned `faulted`.
  const Fault& fault() const;

  uint64_t instructions_executed() const;

 private:
  class Scheduler;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace baton::sim::gfx9
