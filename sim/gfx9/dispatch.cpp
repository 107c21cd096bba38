// Decides which wave runs when.
//
// Work goes in rounds. Each round admits one more work-group while there is room, then gives every
// runnable wave one time slice. So short groups finish one after another in the same warm memory,
// while groups that spin on later ones soon have them for company.
#include <fmt/core.h>

#include <algorithm>
#include <cfenv>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "sim/gfx9/decoded_code.h"
#include "sim/gfx9/interpreter.h"
#include "sim/gfx9/kernel.h"

namespace baton::sim::gfx9 {
namespace {

/// As on hardware, a group that spins on one for which there is no room never ends.
constexpr size_t kMaxResidentGroups = 64;
constexpr uint32_t kMaxWavesInGroup = 16;
constexpr uint64_t kLongestSlice = 2048;

struct WorkGroup {
  uint32_t slot = 0;
  GroupShape shape;
  Lds lds;
  std::vector<Wave> waves;

  bool any_wave_is(WaveState state) const {
    return std::any_of(waves.begin(), waves.end(),
                       [&](const Wave& wave) { return wave.state == state; });
  }

  /// A barrier waits only for waves that have not ended, so it cannot deadlock by itself.
  void release_barrier_if_complete() {
    if (any_wave_is(WaveState::running)) return;
    for (Wave& wave : waves) {
      if (wave.state == WaveState::at_barrier) wave.state = WaveState::running;
    }
  }
};

struct Turn {
  WorkGroup* group;
  Wave* wave;
  uint64_t instructions_left;
};

/// Shields kernels from a host program that flushes denormals or changes the rounding mode.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace

class Dispatch::Scheduler {
 public:
  Scheduler(const Launch& launch, DecodedCode& code, Memory& memory)
      : launch_(launch), code_(code), memory_(memory), random_(launch.seed) {}

  Status run(uint64_t budget) {
    if (status_ != Status::running) return status_;
    const DefaultFloatEnvironment float_environment;
    memory_.forget_translations();
    try {
      if (!kernel_) load_kernel();
      while (!round_.empty() || plan_round()) {
        if (budget == 0) return status_;
        budget -= take_turn(budget);
      }
      status_ = Status::done;
    } catch (Fault& fault) {
      fault_ = std::move(fault);
      status_ = Status::faulted;
    }
    return status_;
  }

  const Fault& fault() const { return fault_; }
  uint64_t instructions_executed() const { return executed_; }

 private:
  bool shuffles() const { return launch_.seed != 0; }

  void load_kernel() {
    kernel_.emplace(launch_, memory_);
    const uint64_t groups = kernel_->group_count();
    if (!shuffles() || groups == 0) return;
    // A stride that shares no factor with the count visits every group once.
    next_group_ = random_() % groups;
    group_stride_ = 1 + random_() % groups;
    while (std::gcd(group_stride_, groups) != 1) ++group_stride_;
  }

  /// Returns false when every group has ended.
  bool plan_round() {
    for (auto& group : resident_) {
      if (!group->any_wave_is(WaveState::running)) spare_.push_back(std::move(group));
    }
    std::erase(resident_, nullptr);

    const uint64_t admissions = shuffles() ? 1 + random_() % 4 : 1;
    for (uint64_t admitted = 0; admitted < admissions; ++admitted) admit_group();

    for (const auto& group : resident_) {
      for (Wave& wave : group->waves) {
        if (wave.state == WaveState::running) round_.push_back({group.get(), &wave, pick_slice()});
      }
    }
    if (shuffles()) {
      std::shuffle(round_.begin(), round_.end(), random_);
    } else {
      std::reverse(round_.begin(), round_.end());
    }
    return !round_.empty();
  }

  /// Seeded slices are of every order of magnitude: short ones find races, long ones starvation.
  uint64_t pick_slice() {
    if (!shuffles()) return kLongestSlice;
    const uint64_t longest = kLongestSlice >> random_() % 10;
    return 1 + random_() % longest;
  }

  void admit_group() {
    if (groups_started_ == kernel_->group_count() || resident_.size() == kMaxResidentGroups) return;
    if (spare_.empty()) {
      spare_.push_back(std::make_unique<WorkGroup>());
      spare_.back()->slot = resident_.size();
    }
    WorkGroup& group = *resident_.emplace_back(std::move(spare_.back()));
    spare_.pop_back();

    group.shape = kernel_->group(next_group_);
    next_group_ = (next_group_ + group_stride_) % kernel_->group_count();
    ++groups_started_;

    group.lds.reset(launch_.group_segment_size);
    group.waves.resize(group.shape.waves());
    for (uint32_t index = 0; index < group.waves.size(); ++index) {
      Wave& wave = group.waves[index];
      wave.global = &memory_;
      wave.lds = &group.lds;
      kernel_->start(wave, group.shape, index, group.slot * kMaxWavesInGroup + index);
    }
  }

  /// Continues the turn at the back of the round, and returns how many instructions ran.
  uint64_t take_turn(uint64_t budget) {
    Turn& turn = round_.back();
    const uint64_t count = run_wave(turn, std::min(budget, turn.instructions_left));
    executed_ += count;
    turn.instructions_left -= count;

    WaveState& state = turn.wave->state;
    if (state == WaveState::running && turn.instructions_left > 0) return count;
    if (state == WaveState::yielding) state = WaveState::running;
    turn.group->release_barrier_if_complete();
    round_.pop_back();
    return count;
  }

  uint64_t run_wave(const Turn& turn, uint64_t limit) {
    Wave& wave = *turn.wave;
    uint64_t count = 0;
    const Instruction* executing = nullptr;
    try {
      Instruction* instruction = &code_.at(wave.program_counter, memory_);
      while (true) {
        executing = instruction;
        wave.require_registers(instruction->vectors_needed, instruction->accumulators_needed);
        wave.program_counter = instruction->end_address;
        instruction->execute(wave);
        executing = nullptr;
        if (++count == limit || wave.state != WaveState::running) return count;
        instruction = &code_.after(*instruction, wave.program_counter, memory_);
      }
    } catch (Fault& fault) {
      executed_ += count;
      add_location(fault, turn, executing);
      throw;
    }
  }

  /// `executing` is null if the fault came from fetching or decoding.
  void add_location(Fault& fault, const Turn& turn, const Instruction* executing) const {
    fault.program_counter = executing != nullptr ? executing->address : turn.wave->program_counter;
    if (executing != nullptr) fault.message += fmt::format(", in `{}`", executing->text);
    const auto [x, y, z] = turn.group->shape.id;
    fault.message +=
        fmt::format(" at {:#x}, wave {} of work-group ({}, {}, {})", fault.program_counter,
                    turn.wave - turn.group->waves.data(), x, y, z);
  }

  Launch launch_;
  DecodedCode& code_;
  GlobalMemory memory_;
  std::mt19937_64 random_;
  std::optional<Kernel> kernel_;

  uint64_t groups_started_ = 0;
  uint64_t next_group_ = 0;
  uint64_t group_stride_ = 1;
  std::vector<std::unique_ptr<WorkGroup>> resident_;
  std::vector<std::unique_ptr<WorkGroup>> spare_;
  std::vector<Turn> round_;  ///< The turns still to come, the next one last.

  Status status_ = Status::running;
  Fault fault_;
  uint64_t executed_ = 0;
};

Dispatch::Dispatch(const Launch& launch, CodeCache& code, Memory& memory)
    : scheduler_(std::make_unique<Scheduler>(launch, code.decoded(launch.processor), memory)) {}

Dispatch::~Dispatch() = default;

Status Dispatch::run(uint64_t instruction_budget) { return scheduler_->run(instruction_budget); }

const Fault& Dispatch::fault() const { return scheduler_->fault(); }

uint64_t Dispatch::instructions_executed() const { return scheduler_->instructions_executed(); }

}  // namespace baton::sim::gfx9
