#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sim/gfx9/interpreter.h"

namespace baton::sim::gfx9 {

/// The least that can run a kernel: a loaded code object, and one buffer.
class Machine final : public Memory {
 public:
  static constexpr uint64_t kImageAddress = 0x7000'0000'0000;
  static constexpr uint64_t kKernargAddress = 0x7100'0000'0000;
  static constexpr uint64_t kDataAddress = 0x7200'0000'0000;

  /// Throws if the file is no code object. The buffer starts as zeros.
  Machine(const std::string& code_object, size_t data_words);

  std::vector<std::string> kernel_names() const;

  /// With the segment sizes of the kernel's descriptor, and the buffer as its only argument,
  /// on the processor that the code object is for.
  Launch launch(const std::string& kernel, uint32_t groups, uint32_t group_size) const;

  Region translate(uint64_t address, Access access) override;

  CodeCache code;
  std::vector<uint32_t> data;

 private:
  std::vector<std::byte> image_;
  std::map<std::string, uint64_t> descriptor_offsets_;
  Processor processor_ = Processor::gfx90a;
  uint64_t kernel_argument_ = kDataAddress;
};

}  // namespace baton::sim::gfx9
