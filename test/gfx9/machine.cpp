#include "test/gfx9/machine.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace baton::sim::gfx9 {
namespace {

constexpr uint32_t kMachineGfx942 = 0x4c;

template <class Record>
Record record_at(const std::string& file, uint64_t table, size_t index = 0) {
  Record record{};
  file.copy(reinterpret_cast<char*>(&record), sizeof record, table + index * sizeof record);
  return record;
}

}  // namespace

Machine::Machine(const std::string& code_object, size_t data_words) : data(data_words) {
  std::ifstream stream(code_object, std::ios::binary);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  if (header.e_machine != EM_AMDGPU) throw std::runtime_error(code_object + " is no code object");
  if ((header.e_flags & 0xff) == kMachineGfx942) processor_ = Processor::gfx942;

  for (size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = record_at<Elf64_Phdr>(file, header.e_phoff, index);
    if (segment.p_type != PT_LOAD) continue;
    image_.resize(std::max(image_.size(), segment.p_vaddr + segment.p_memsz));
    file.copy(reinterpret_cast<char*>(&image_[segment.p_vaddr]), segment.p_filesz,
              segment.p_offset);
  }

  for (size_t index = 0; index < header.e_shnum; ++index) {
    const auto symbols = record_at<Elf64_Shdr>(file, header.e_shoff, index);
    if (symbols.sh_type != SHT_SYMTAB) continue;
    const auto names = record_at<Elf64_Shdr>(file, header.e_shoff, symbols.sh_link);
    for (size_t number = 0; number < symbols.sh_size / sizeof(Elf64_Sym); ++number) {
      const auto symbol = record_at<Elf64_Sym>(file, symbols.sh_offset, number);
      const std::string name = &file[names.sh_offset + symbol.st_name];
      if (!name.ends_with(".kd")) continue;
      descriptor_offsets_[name.substr(0, name.rfind('.'))] = symbol.st_value;
    }
  }
}

std::vector<std::string> Machine::kernel_names() const {
  std::vector<std::string> names;
  names.reserve(descriptor_offsets_.size());
  for (const auto& [name, offset] : descriptor_offsets_) names.push_back(name);
  return names;
}

Launch Machine::launch(const std::string& kernel, uint32_t groups, uint32_t group_size) const {
  const uint64_t offset = descriptor_offsets_.at(kernel);
  uint32_t segment_sizes[2];
  std::memcpy(segment_sizes, &image_[offset], sizeof segment_sizes);
  return {.kernel_descriptor = kImageAddress + offset,
          .kernarg_address = kKernargAddress,
          .grid_size = {groups * group_size, 1, 1},
          .group_size = {group_size, 1, 1},
          .group_segment_size = segment_sizes[0],
          .private_segment_size = segment_sizes[1],
          .processor = processor_};
}

Region Machine::translate(uint64_t address, Access access) {
  Region region;
  if (address >= kDataAddress) {
    if (access == Access::execute) return {};
    region = {kDataAddress, data.size() * sizeof data[0],
              reinterpret_cast<std::byte*>(data.data())};
  } else if (address >= kKernargAddress) {
    if (access != Access::read) return {};
    region = {kKernargAddress, sizeof kernel_argument_,
              reinterpret_cast<std::byte*>(&kernel_argument_)};
  } else if (access != Access::write) {
    region = {kImageAddress, image_.size(), image_.data()};
  }
  return address - region.base < region.size ? region : Region{};
}

}  // namespace baton::sim::gfx9
