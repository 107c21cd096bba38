#include "sim/cuda/cubin.h"

#include <algorithm>

#include "sim/core/address_space.h"
#include "sim/cuda/elf_view.h"

namespace baton::sim::cuda {
namespace {

constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
constexpr uint8_t kEntryPoint = 0x10;  // In st_other.

// Attributes in .nv.info sections.
enum : uint8_t {
  kMaxThreadsRecord = 0x05,
  kImports = 0x0f,
  kFrameSize = 0x11,
  kParameter = 0x17,
  kRegisters = 0x2f
};
constexpr uint8_t kAcceleratedTarget = 0x09;  // In .nv.compat.

// The image comes with no length, so its headers are all there is to go by.
std::string_view mapped(const char* start, uint64_t size) {
  if (!host_has_mapped(reinterpret_cast<uint64_t>(start), size))
    violation("damaged-image", "the image claims {} bytes, which are not all mapped", size);
  return {start, size};
}

bool starts_with(const char* image, std::string_view magic) {
  return std::strncmp(image, magic.data(), magic.size()) == 0;
}

bool runs_on(unsigned code_sm, unsigned gpu_sm) {
  return code_sm / 10 == gpu_sm / 10 && code_sm <= gpu_sm;
}

// The payloads of one attribute. A record is {u8 format, u8 attribute, u16 value}, and in format 4
// that value is the size of a payload that follows. Otherwise it is the payload.
std::vector<std::string_view> payloads(std::string_view info, uint8_t attribute) {
  std::vector<std::string_view> found;
  for (uint64_t at = 0; at < info.size();) {
    const bool is_sized = value_at<uint8_t>(info, at) == 4;
    const uint16_t size = is_sized ? value_at<uint16_t>(info, at + 2) : 0;
    if (value_at<uint8_t>(info, at + 1) == attribute)
      found.push_back(is_sized ? part_of(info, at + 4, size) : part_of(info, at + 2, 2));
    at += 4 + size;
  }
  return found;
}

// Each quarter of a multiprocessor has 16384 registers, and a thread gets them in eights.
uint32_t threads_with_registers(uint32_t registers) {
  const uint32_t per_warp = std::max((registers + 7) / 8, 1U) * 8 * 32;
  return 16384 / per_warp * 4 * 32;
}

class CubinReader {
 public:
  CubinReader(std::string_view bytes, unsigned sm) : file_{bytes}, sm_(sm) {
    for (const Elf64_Shdr& section : file_.sections) sections_[file_.name(section)] = &section;
  }

  // Whether it was built for a target such as sm_100a.
  bool needs_exact_gpu() const {
    const auto values = payloads(contents(".nv.compat"), kAcceleratedTarget);
    return !values.empty() && value_at<uint8_t>(values.front(), 0) != 0;
  }

  Cubin read() const {
    Cubin cubin{file_.bytes};
    const auto symbols = rows_of<Elf64_Sym>(contents(".symtab"));
    for (uint32_t index = 0; index < symbols.size(); ++index) {
      const Elf64_Sym& symbol = symbols[index];
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE) continue;
      const std::string name(file_.string(sections_.at(".symtab")->sh_link, symbol.st_name));
      const Elf64_Shdr& section = file_.section(symbol.st_shndx);
      const std::string_view home = file_.name(section);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kEntryPoint) != 0) {
        cubin.kernels[name] = read_kernel(name, index);
      } else if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && !home.starts_with(".nv.shared")) {
        cubin.globals[name] = {symbol.st_size, section.sh_type == SHT_NOBITS
                                                   ? std::string_view()
                                                   : part_of(file_.contents(section),
                                                             symbol.st_value, symbol.st_size)};
      }
    }
    return cubin;
  }

 private:
  std::string_view contents(std::string_view name) const {
    const auto found = sections_.find(name);
    return found == sections_.end() ? std::string_view() : file_.contents(*found->second);
  }

  CubinKernel read_kernel(const std::string& name, uint32_t symbol_index) const {
    CubinKernel kernel;
    const std::string_view info = contents(".nv.info." + name);
    for (const std::string_view payload : payloads(info, kParameter)) {
      const size_t ordinal = value_at<uint16_t>(payload, 4);
      kernel.parameters.resize(std::max(kernel.parameters.size(), ordinal + 1));
      kernel.parameters[ordinal] = {value_at<uint16_t>(payload, 6),
                                    value_at<uint32_t>(payload, 8) >> 18};
    }
    for (const std::string_view payload : payloads(info, kMaxThreadsRecord)) {
      uint32_t threads = 1;
      for (const uint32_t extent : rows_of<uint32_t>(payload)) threads *= extent;
      kernel.max_threads = std::min(kernel.max_threads, threads);
    }
    for (const std::string_view payload : payloads(contents(".nv.info"), kRegisters))
      if (value_at<uint32_t>(payload, 0) == symbol_index)
        kernel.registers = value_at<uint32_t>(payload, 4);
    kernel.max_threads = std::min(kernel.max_threads, threads_with_registers(kernel.registers));
    for (const std::string_view payload : payloads(contents(".nv.info"), kFrameSize))
      if (value_at<uint32_t>(payload, 0) == symbol_index)
        kernel.local_bytes = value_at<uint32_t>(payload, 4);
    for (const std::string_view payload : payloads(info, kImports)) {
      for (const uint32_t index : rows_of<uint32_t>(payload)) {
        const auto symbol = value_at<Elf64_Sym>(contents(".symtab"), index * sizeof(Elf64_Sym));
        const std::string_view import =
            file_.string(sections_.at(".symtab")->sh_link, symbol.st_name);
        kernel.uses_heap |= import == "malloc" || import == "free";
      }
    }
    if (const auto shared = sections_.find(".nv.shared." + name); shared != sections_.end()) {
      // From sm_90 on, the section begins with the driver's own share.
      const uint64_t reserved = sm_ >= 90 ? 1024 : 0;
      kernel.static_shared_bytes = std::max(shared->second->sh_size, reserved) - reserved;
    }
    return kernel;
  }

  const ElfView file_;
  const unsigned sm_;
  std::map<std::string_view, const Elf64_Shdr*> sections_;
};

ImageVerdict read_cubin(const char* image, unsigned gpu_sm, Cubin& cubin) {
  const auto header = value_at<Elf64_Ehdr>(mapped(image, sizeof(Elf64_Ehdr)), 0);
  if (header.e_machine != EM_CUDA) return ImageVerdict::NotAnImage;
  const unsigned sm = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
  if (!runs_on(sm, gpu_sm)) return ImageVerdict::WrongGpu;
  const uint64_t size = std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                                 header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
  const CubinReader reader(mapped(image, size), sm);
  if (sm != gpu_sm && reader.needs_exact_gpu()) return ImageVerdict::WrongGpu;
  cubin = reader.read();
  return ImageVerdict::Runs;
}

// A 16-byte header that ends with the size of the rest. Each member has u16 kind (1 PTX, 2 cubin)
// at 0, u32 header size at 4, u64 payload size at 8 and u32 architecture at 28.
ImageVerdict read_fatbin(const char* image, unsigned gpu_sm, Cubin& cubin) {
  ImageVerdict verdict = ImageVerdict::WrongGpu;
  std::string_view rest = mapped(image + 16, value_at<uint64_t>(mapped(image, 16), 8));
  while (!rest.empty()) {
    const auto header_size = std::max(value_at<uint32_t>(rest, 4), 32U);
    const std::string_view payload = part_of(rest, header_size, value_at<uint64_t>(rest, 8));
    const auto sm = value_at<uint32_t>(rest, 28);
    if (value_at<uint16_t>(rest, 0) == 2 && runs_on(sm, gpu_sm)) {
      if (!payload.starts_with(ELFMAG)) stop("compressed fat binaries are not simulated");
      const ImageVerdict member = read_cubin(&payload.front(), gpu_sm, cubin);
      if (member != ImageVerdict::WrongGpu) return member;
    }
    if (value_at<uint16_t>(rest, 0) == 1 && sm <= gpu_sm) verdict = ImageVerdict::NeedsCompiler;
    rest.remove_prefix(header_size + payload.size());
  }
  return verdict;
}

}  // namespace

ImageVerdict read_image(const char* image, unsigned gpu_sm, Cubin& cubin) {
  if (starts_with(image, ELFMAG)) return read_cubin(image, gpu_sm, cubin);
  if (starts_with(image, kFatbinMagic)) return read_fatbin(image, gpu_sm, cubin);
  const bool is_ptx = std::string_view(image).find(".version") != std::string_view::npos;
  return is_ptx ? ImageVerdict::NeedsCompiler : ImageVerdict::NotAnImage;
}

}  // namespace baton::sim::cuda
