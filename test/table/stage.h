// A table, a device and some threads' constructs, for runs under the scheduler.
#pragma once

#include "runtime/mapping/mapping.h"
#include "test/table/scheduler.h"

namespace baton::test {

// How the device moves data: each way has a protocol of its own for a region's copy-back.
enum class Copying : std::uint8_t { staged, direct, on_the_caller };

// If set, it is called once, from the device's next release of memory.
inline std::function<void()> during_next_release;

// It leaves uploads until somebody waits for them, and fails the run if it is called under the
// table's lock. It caches no memory beyond `cached_bytes`.
std::unique_ptr<DeviceContext> open_lazy_device(Copying copying, std::size_t capacity = SIZE_MAX,
                                                std::size_t cached_bytes = 64 * MiB);

struct Clause {
  void* base;
  void* begin;
  std::size_t size;
  std::uint64_t type;
};

// One thread's constructs.
class Actor final : Claim::Runner {
 public:
  using Arguments = std::span<const std::uint64_t>;

  struct Body : Kernel {
    std::function<void(Arguments)> run;
  };

  Actor(MappingTable& table, DeviceContext& device);

  void data(ConstructKind kind, std::initializer_list<Clause> clauses);
  void region(std::initializer_list<Clause> clauses, std::function<void(Arguments)> kernel);

  // The construct is left in flight until `finish_parked`, unless another thread needs it to go on.
  void parked_region(std::initializer_list<Clause> clauses, std::function<void(Arguments)> kernel);
  void parked_data(ConstructKind kind, std::initializer_list<Clause> clauses);
  void finish_parked();

  // What libomp's polling begins with.
  Transaction::Unparked try_unpark() { return Transaction::try_unpark(claim_); }

 private:
  void start(ConstructKind kind, std::initializer_list<Clause> clauses);
  bool wait_for_step() override;

  Claim claim_;
  Job job_;
  Mapping mapping_;
  Body body_;
  bool is_running_ = false;
};

}  // namespace baton::test
