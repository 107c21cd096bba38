#include "sim/gfx9/interpreter.h"

#include <gtest/gtest.h>
#include <xmmintrin.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "test/gfx9/machine.h"

namespace baton::sim::gfx9 {
namespace {

using Words = std::vector<uint32_t>;

constexpr size_t kBufferWords = 1024;
constexpr uint64_t kBufferEnd = Machine::kDataAddress + 4 * kBufferWords;
constexpr uint64_t kAmpleBudget = 10'000'000;
constexpr uint64_t kSeeds = 20;

struct ExpectedFault {
  const char* kernel;
  FaultKind kind;
  const char* words;
  uint64_t address = 0;
};

class Interpreter : public testing::Test {
 protected:
  explicit Interpreter(const char* code_object = KERNELS_FILE)
      : machine_(code_object, kBufferWords) {}

  void run_to_end(const Launch& launch) {
    std::fill(machine_.data.begin(), machine_.data.end(), 0);
    Dispatch dispatch(launch, machine_.code, machine_);
    EXPECT_EQ(dispatch.run(kAmpleBudget), Status::done)
        << dispatch.fault().message << " (seed " << launch.seed << ")";
  }

  Fault run_to_fault(const Launch& launch) {
    Dispatch dispatch(launch, machine_.code, machine_);
    EXPECT_EQ(dispatch.run(kAmpleBudget), Status::faulted);
    EXPECT_EQ(dispatch.run(kAmpleBudget), Status::faulted);
    return dispatch.fault();
  }

  Launch one_wave(const std::string& kernel) const { return machine_.launch(kernel, 1, 64); }

  /// What kernels left with the `append` macro.
  Words appended() const {
    const auto first = machine_.data.begin() + 1;
    return {first, first + machine_.data[0]};
  }

  Words appended_and_sorted() const {
    Words words = appended();
    std::sort(words.begin(), words.end());
    return words;
  }

  void run_every_check() {
    int checks = 0;
    for (const std::string& kernel : machine_.kernel_names()) {
      if (!kernel.starts_with("check_")) continue;
      SCOPED_TRACE(kernel);
      run_to_end(one_wave(kernel));
      ++checks;
    }
    EXPECT_GT(checks, 0);
  }

  void expect_faults(const std::vector<ExpectedFault>& cases) {
    for (const ExpectedFault& expected : cases) {
      SCOPED_TRACE(expected.kernel);
      const Fault fault = run_to_fault(one_wave(expected.kernel));
      EXPECT_EQ(fault.kind, expected.kind) << fault.message;
      EXPECT_EQ(fault.address, expected.address);
      EXPECT_NE(fault.message.find(expected.words), std::string::npos) << fault.message;
    }
  }

  Machine machine_;
};

TEST_F(Interpreter, InstructionsGiveTheResultsOfTheManual) { run_every_check(); }

TEST_F(Interpreter, IgnoresAndRestoresTheHostsDenormalMode) {
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  run_to_end(one_wave("check_float_edges"));
  EXPECT_EQ(_MM_GET_FLUSH_ZERO_MODE(), _MM_FLUSH_ZERO_ON);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
}

TEST_F(Interpreter, FaultsNameTheirCause) {
  expect_faults({
      {"wrong_vector_result", FaultKind::trap, "`s_trap 2`"},
      {"wrong_scalar_flag", FaultKind::trap, "wave 0 of work-group (0, 0, 0)"},
      {"wrong_lane", FaultKind::trap, "trapped"},
      {"read_before_buffer", FaultKind::memory, "read of 4 bytes", Machine::kDataAddress - 4},
      {"write_across_buffer_end", FaultKind::memory, "write of 8 bytes", kBufferEnd - 4},
      {"scalar_read_after_buffer", FaultKind::memory, "s_load_dword", kBufferEnd},
      {"misaligned_atomic", FaultKind::memory, "misaligned", Machine::kDataAddress + 2},
      {"jump_into_data", FaultKind::memory, "instruction fetch", Machine::kDataAddress},
      {"lds_overrun", FaultKind::lds_overrun, "group segment has 1024", 1020},
      {"scratch_overrun", FaultKind::scratch_overrun, "private segment has 64", 64},
      {"missing_opcode", FaultKind::unsupported, "lacks the opcode v_mfma_f32_4x4x1f32"},
      {"missing_modifier", FaultKind::unsupported, "lacks the modifier clamp"},
      {"missing_operand", FaultKind::unsupported, "lacks the operand src_vccz"},
      {"missing_rounding_mode", FaultKind::unsupported, "lacks rounding modes"},
      {"no_instruction", FaultKind::illegal_instruction, "0xffffffff"},
      {"unallocated_register", FaultKind::illegal_instruction, "v40"},
      {"unallocated_accumulator", FaultKind::illegal_instruction, "a8"},
  });
}

TEST_F(Interpreter, PermissionToReadIsNotPermissionToWrite) {
  const Fault fault = run_to_fault(one_wave("write_to_code"));
  EXPECT_EQ(fault.kind, FaultKind::memory);
  EXPECT_EQ(fault.access, Access::write);
  EXPECT_EQ(fault.program_counter, fault.address + 4);
}

TEST_F(Interpreter, TranslationsDoNotOutliveASlice) {
  Dispatch dispatch(machine_.launch("take_turns_backwards", 1, 64), machine_.code, machine_);
  ASSERT_EQ(dispatch.run(100), Status::running);
  machine_.data.clear();
  ASSERT_EQ(dispatch.run(100), Status::faulted);
  EXPECT_EQ(dispatch.fault().address, Machine::kDataAddress);
}

TEST_F(Interpreter, SegmentSizesComeFromThePacket) {
  Launch launch = one_wave("lds_overrun");
  launch.group_segment_size += 4;
  run_to_end(launch);
  launch = one_wave("scratch_overrun");
  launch.private_segment_size += 4;
  run_to_end(launch);
}

TEST_F(Interpreter, RefusesImpossibleLaunches) {
  for (const uint32_t group_size : {0, 1025}) {
    EXPECT_EQ(run_to_fault(machine_.launch("list_work_items", 1, group_size)).kind,
              FaultKind::invalid_launch);
  }
  Launch launch = one_wave("list_work_items");
  launch.group_segment_size = 64 * 1024 + 1;
  EXPECT_EQ(run_to_fault(launch).kind, FaultKind::invalid_launch);
}

TEST_F(Interpreter, RunsEachWorkItemOfARaggedGridOnceInAnOrderSetByTheSeed) {
  Words expected;
  for (uint32_t item = 0; item < 11 * 9 * 7; ++item) {
    const uint32_t x = item % 11;
    const uint32_t y = item / 11 % 9;
    const uint32_t z = item / 11 / 9;
    expected.push_back(z / 6 << 20 | y / 5 << 16 | x / 4 << 12 | z % 6 << 8 | y % 5 << 4 | x % 4);
  }
  std::sort(expected.begin(), expected.end());

  Launch launch = one_wave("list_work_items");
  launch.grid_size = {11, 9, 7};
  launch.group_size = {4, 5, 6};
  std::set<Words> orders;
  for (launch.seed = 0; launch.seed < kSeeds; ++launch.seed) {
    for (int repeat = 0; repeat < 2; ++repeat) {
      run_to_end(launch);
      EXPECT_EQ(appended_and_sorted(), expected) << "seed " << launch.seed;
      orders.insert(appended());
    }
  }
  EXPECT_EQ(orders.size(), kSeeds);
}

TEST_F(Interpreter, BarrierWaitsForEveryWaveThatHasNotEnded) {
  Words expected(192);
  std::iota(expected.begin(), expected.end(), 0);
  Launch launch = machine_.launch("exchange_at_barrier", 1, 256);
  for (launch.seed = 0; launch.seed < kSeeds; ++launch.seed) {
    run_to_end(launch);
    EXPECT_EQ(appended_and_sorted(), expected) << "seed " << launch.seed;
  }
}

TEST_F(Interpreter, WavesMaySpinOnOneAnotherWithinAndAcrossGroups) {
  Launch launch = machine_.launch("take_turns_backwards", 8, 128);
  for (launch.seed = 0; launch.seed < kSeeds; ++launch.seed) {
    run_to_end(launch);
    EXPECT_EQ(machine_.data[0], 8 * 128) << "seed " << launch.seed;
  }
}

TEST_F(Interpreter, ResumesAfterEachBudgetAndCountsInstructions) {
  constexpr uint64_t kInstructionsOfAWave = 19;
  Dispatch dispatch(machine_.launch("list_work_items", 3, 64), machine_.code, machine_);
  for (uint64_t count = 1; count < 3 * kInstructionsOfAWave; ++count) {
    ASSERT_EQ(dispatch.run(1), Status::running);
    ASSERT_EQ(dispatch.instructions_executed(), count);
  }
  EXPECT_EQ(dispatch.run(1), Status::done);
  EXPECT_EQ(appended().size(), 3 * 64);
}

class Gfx942 : public Interpreter {
 protected:
  Gfx942() : Interpreter(GFX942_KERNELS_FILE) {}
};

TEST_F(Gfx942, InstructionsGiveTheResultsOfTheManual) { run_every_check(); }

TEST_F(Gfx942, FaultsNameTheirCause) {
  expect_faults({
      {"scratch_overrun", FaultKind::scratch_overrun, "private segment has 64", 64},
      {"scratch_not_enabled", FaultKind::scratch_overrun, "private segment has 0"},
      {"write_flat_scratch", FaultKind::unsupported, "lacks the operand flat_scratch"},
      {"convert_fp8", FaultKind::unsupported, "lacks the opcode v_cvt_f32_fp8"},
      {"add_bf16", FaultKind::unsupported, "lacks the opcode global_atomic_pk_add_bf16"},
      {"load_into_lds", FaultKind::unsupported, "lacks the opcode global_load_lds_dword"},
      {"multiply_matrices", FaultKind::unsupported, "lacks the opcode v_mfma_f32_16x16x8_xf32"},
      {"read_chiplet_number", FaultKind::unsupported, "lacks hardware register 20"},
      {"opcode_of_gfx90a", FaultKind::illegal_instruction, "0x2c040301"},
      {"preload_past_arguments", FaultKind::memory, "read of 4", Machine::kKernargAddress + 8},
      {"too_few_user_registers", FaultKind::invalid_launch, "asks for 4 user registers, and has 3"},
  });
}

TEST_F(Gfx942, GroupIdsFollowThePreloadedArguments) {
  run_to_end(machine_.launch("mark_group", 3, 64));
  EXPECT_EQ(Words(machine_.data.begin(), machine_.data.begin() + 4), Words({100, 101, 102, 0}));
}

TEST_F(Gfx942, WorkItemIdsArePackedIntoOneRegister) {
  Launch launch = one_wave("store_work_item_ids");
  launch.grid_size = launch.group_size = {4, 5, 3};
  run_to_end(launch);
  for (uint32_t item = 0; item < 60; ++item) {
    EXPECT_EQ(machine_.data[item], item / 20 << 20 | item / 4 % 5 << 10 | item % 4) << item;
  }
}

TEST_F(Gfx942, OneCacheKeepsEachProcessorsInstructionsApart) {
  Launch launch = one_wave("check_wide_integers");
  run_to_end(launch);
  launch.processor = Processor::gfx90a;
  EXPECT_EQ(run_to_fault(launch).kind, FaultKind::illegal_instruction);
}

TEST_F(Gfx942, AnInstructionThatGfx950AddedIsLackingRatherThanIllegal) {
  Launch launch = one_wave("opcode_of_gfx950");
  EXPECT_EQ(run_to_fault(launch).kind, FaultKind::illegal_instruction);
  launch.processor = Processor::gfx950;
  const Fault fault = run_to_fault(launch);
  EXPECT_EQ(fault.kind, FaultKind::unsupported);
  EXPECT_NE(fault.message.find("lacks the instruction 0x7e04b101"), std::string::npos)
      << fault.message;
}

TEST_F(Interpreter, Gfx942HasNoScratchResourceToGive) {
  Launch launch = one_wave("list_work_items");
  launch.processor = Processor::gfx942;
  const Fault fault = run_to_fault(launch);
  EXPECT_EQ(fault.kind, FaultKind::invalid_launch);
  EXPECT_NE(fault.message.find("architected flat scratch"), std::string::npos) << fault.message;
}

}  // namespace
}  // namespace baton::sim::gfx9
