#include "plugins/amdgpu/code_object.h"

#include <algorithm>
#include <bit>

#include "plugins/shared/elf_checks.h"

namespace baton::amdgpu {
namespace {

constexpr std::uint16_t amdgpu_machine = 224;
constexpr std::uint8_t hsa_os_abi = 64;
constexpr std::uint32_t metadata_note_type = 32;
constexpr std::string_view descriptor_suffix = ".kd";
constexpr std::uint32_t max_kernarg_bytes = 1 << 20;
constexpr std::uint32_t max_kernarg_alignment = 4096;

struct KernelDescriptor {
  std::uint32_t shared_bytes;
  std::uint32_t private_bytes;
  std::uint32_t kernarg_bytes;
  std::uint32_t reserved;
  std::uint64_t entry_offset;  // From the descriptor, modulo 2^64.
  std::byte register_settings[32];
  std::uint16_t properties;
  std::byte tail[6];

  static constexpr std::uint16_t wave32 = 1 << 10;
  static constexpr std::uint16_t dynamic_stack = 1 << 11;
};
static_assert(sizeof(KernelDescriptor) == 64 && offsetof(KernelDescriptor, properties) == 56);

using SymbolsByName = std::unordered_map<std::string_view, const ElfFile::Symbol*>;

// Returns the code object version.
Result<int> check_header(Bytes image) {
  if (image.size() > max_image_bytes)
    return fail("the image has {} bytes; the limit is {}", image.size(), max_image_bytes);
  if (!is_code_object(image)) return fail("the image is damaged: it has no AMDGPU ELF header");
  const auto header = *ElfFile::peek(image);
  if (header.e_ident[EI_OSABI] != hsa_os_abi || header.e_type != ET_DYN)
    return fail("the image is not a linked code object for amdgcn-amd-amdhsa");
  const int version = header.e_ident[EI_ABIVERSION] + 2;
  if (version < 4 || version > 6)
    return fail("the image is a version {} code object; build with -mcode-object-version=4, 5 or 6",
                version);
  return version;
}

Result<Metadata> read_notes(const ElfFile& file) {
  constexpr auto padded = [](std::uint64_t size) { return (size + 3) & ~std::uint64_t{3}; };
  Metadata metadata;
  std::size_t metadata_bytes = 0;
  for (const auto& section : file.sections()) {
    if (section.sh_type != SHT_NOTE) continue;
    const Bytes notes = file.contents(section);
    for (std::uint64_t at = 0; const auto note = read_at<Elf64_Nhdr>(notes, at);) {
      const auto name_at = at + sizeof *note;
      const auto body_at = name_at + padded(note->n_namesz);
      const auto body = slice(notes, body_at, note->n_descsz);
      if (!body) return fail("the image is damaged: a note runs past the end of its section");
      at = body_at + padded(note->n_descsz);
      if (note->n_type != metadata_note_type ||
          string_at(notes.subspan(name_at, note->n_namesz), 0) != "AMDGPU")
        continue;
      metadata_bytes += body->size();
      if (metadata_bytes > max_metadata_bytes)
        return fail("the image has more than the limit of {} bytes of kernel metadata",
                    max_metadata_bytes);
      BATON_TRY(read_metadata(*body, metadata));
    }
  }
  if (metadata_bytes == 0) return fail("the image is damaged: it has no kernel metadata");
  return metadata;
}

bool is_code(const ElfFile& file, std::uint64_t address) {
  const auto sections = file.sections();
  return std::any_of(sections.begin(), sections.end(), [&](const Elf64_Shdr& section) {
    return (section.sh_flags & SHF_EXECINSTR) && address - section.sh_addr < section.sh_size;
  });
}

Result<KernelDescription> describe_kernel(const ElfFile& file, const SymbolsByName& symbols,
                                          KernelMetadata metadata) {
  const auto damaged = [name = metadata.symbol](std::string_view problem) {
    return fail("the image is damaged: kernel {:.200} {}", name, problem);
  };
  const auto found = symbols.find(metadata.symbol);
  if (found == symbols.end()) return damaged("has no descriptor");
  const ElfFile::Symbol& symbol = *found->second;
  const auto descriptor = read_at<KernelDescriptor>(file.contents(symbol).value_or(Bytes{}), 0);
  if (!descriptor) return damaged("has a descriptor that is cut short");
  if (!is_code(file, symbol.entry.st_value + descriptor->entry_offset))
    return damaged("starts outside the code");

  metadata.kernarg_bytes = std::max(metadata.kernarg_bytes, descriptor->kernarg_bytes);
  if (metadata.kernarg_bytes > max_kernarg_bytes ||
      metadata.kernarg_alignment > max_kernarg_alignment ||
      !std::has_single_bit(metadata.kernarg_alignment))
    return damaged("has an argument block of impossible size or alignment");
  std::uint64_t explicit_end = 0;
  for (const Parameter& parameter : metadata.parameters) {
    if (parameter.offset < explicit_end) return damaged("has arguments that overlap");
    explicit_end = std::uint64_t{parameter.offset} + parameter.size;
  }
  if (explicit_end > metadata.kernarg_bytes) return damaged("has an argument outside its block");

  return KernelDescription{
      .metadata = std::move(metadata),
      .explicit_bytes = static_cast<std::uint32_t>(explicit_end),
      .shared_bytes = descriptor->shared_bytes,
      .private_bytes = descriptor->private_bytes,
      .wave_size = descriptor->properties & KernelDescriptor::wave32 ? 32U : 64U,
      .has_dynamic_stack = (descriptor->properties & KernelDescriptor::dynamic_stack) != 0};
}

}  // namespace

Result<CodeObject> CodeObject::parse(Bytes image) {
  CodeObject object{.version = BATON_TRY(check_header(image))};
  const auto file = BATON_TRY(ElfFile::parse(image));
  BATON_TRY(check_structure(file, image));
  auto metadata = BATON_TRY(read_notes(file));

  object.target = TargetId::from_elf_flags(file.header().e_flags);
  if (object.target.processor.empty())
    object.target.processor = TargetId::parse(metadata.target.substr(0, 200)).processor;

  const auto exported = file.symbols(SHT_DYNSYM);
  SymbolsByName objects;
  for (const auto& symbol : exported) {
    if (!symbol.is_defined())
      object.undefined_symbol = symbol.name;
    else if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_OBJECT)
      objects.emplace(symbol.name, &symbol);
  }
  for (const auto& [name, symbol] : objects)
    if (!name.ends_with(descriptor_suffix))
      object.variable_sizes.emplace(name, symbol->entry.st_size);

  for (auto& kernel : metadata.kernels) {
    const auto name = kernel.symbol.substr(0, kernel.symbol.size() - descriptor_suffix.size());
    auto description = BATON_TRY(describe_kernel(file, objects, std::move(kernel)));
    object.kernels.emplace(name, std::move(description));
  }

  const auto all_symbols = file.symbols(SHT_SYMTAB);
  object.is_stripped = all_symbols.empty();
  for (const auto& symbol : object.is_stripped ? exported : all_symbols)
    object.host_services.note_symbol(symbol.name);
  if (metadata.uses_printf_buffer) object.host_services.required = "amdhsa.printf";
  return object;
}

bool is_code_object(Bytes image) {
  const auto header = ElfFile::peek(image);
  return header && header->e_machine == amdgpu_machine;
}

Result<> check_target(Bytes image, std::span<const TargetId> isas) {
  BATON_TRY(check_header(image));
  auto target = TargetId::from_elf_flags(ElfFile::peek(image)->e_flags);
  if (target.processor.empty()) target = BATON_TRY(CodeObject::parse(image)).target;
  if (target.runs_on(isas)) return {};

  std::string offered;
  for (const auto& isa : isas) offered += (offered.empty() ? "" : " or ") + isa.text();
  auto any_xnack = target;
  any_xnack.xnack = TargetId::Feature::any;
  const auto advice = any_xnack.runs_on(isas)
                          ? fmt::format("set HSA_XNACK={:d}", target.xnack == TargetId::Feature::on)
                          : fmt::format("build with --offload-arch={}", isas.front().processor);
  return fail("the image is for {}, and the GPU runs {}; {}", target.text(), offered, advice);
}

}  // namespace baton::amdgpu
