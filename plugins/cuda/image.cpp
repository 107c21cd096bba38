#include "plugins/cuda/image.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "baton/elf.h"

namespace baton::cuda {
namespace {

constexpr std::uint32_t fatbin_magic = 0xba55ed50;
constexpr std::string_view constructor_prefix = "__init_array_object_";
constexpr std::string_view destructor_prefix = "__fini_array_object_";

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t members_size;
};

struct FatbinMember {
  static constexpr std::uint16_t kind_ptx = 1;
  static constexpr std::uint16_t kind_cubin = 2;

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t payload_size;
  std::uint32_t compressed_size;  // 0 if stored as it is.
  std::uint32_t options_offset;
  std::uint32_t code_version;
  std::uint32_t sm;
};
static_assert(sizeof(FatbinHeader) == 16 && sizeof(FatbinMember) == 32);

std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool is_cubin(Bytes bytes) {
  // The OS ABI byte has changed between toolkits; the machine has not.
  return as_text(bytes).starts_with(ELFMAG) &&
         read_at<Elf64_Half>(bytes, offsetof(Elf64_Ehdr, e_machine)) == EM_CUDA;
}

bool is_fatbin(Bytes bytes) { return read_at<std::uint32_t>(bytes, 0) == fatbin_magic; }

// Yields PTX's names, directives and numbers, without its comments, strings and punctuation.
class PtxWords {
 public:
  explicit PtxWords(std::string_view text) : rest_(text) {}

  // Empty at the end of the text.
  std::string_view next() {
    while (!rest_.empty() && rest_.front() != '\0' && !is_in_word(rest_.front())) {
      if (rest_.starts_with("//"))
        skip_past("\n", 2);
      else if (rest_.starts_with("/*"))
        skip_past("*/", 2);
      else if (rest_.starts_with('"'))
        skip_past("\"", 1);
      else
        rest_.remove_prefix(1);
    }
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    rest_.remove_prefix(word.size());
    return word;
  }

 private:
  static bool is_in_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$' || c == '.';
  }

  void skip_past(std::string_view closing, std::size_t opening_size) {
    const auto found = rest_.find(closing, opening_size);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + closing.size());
  }

  std::string_view rest_;
};

bool is_ptx(Bytes bytes) { return PtxWords(as_text(bytes)).next() == ".version"; }

// Clang ends these names with the priority: __init_array_object_<function>_<hash>_65535.
unsigned priority_of(std::string_view name) {
  const std::string_view digits = name.substr(name.rfind('_') + 1);
  unsigned priority = 65535;
  std::from_chars(digits.data(), digits.data() + digits.size(), priority);
  return priority;
}

// CUDA 13 gives sm_100a the ELF flags of sm_100, and tells them apart in .nv.compat. A record there
// is {u8 format, u8 attribute, u16 value}; in one format the value is the size of what follows.
bool is_for_one_gpu(const ElfFile& file, Bytes bytes) {
  struct Record {
    std::uint8_t format, attribute;
    std::uint16_t value;
  };
  constexpr std::uint8_t sized_format = 4;
  constexpr std::uint8_t accelerated_target = 9;
  for (const Elf64_Shdr& section : file.sections()) {
    if (file.name(section) != ".nv.compat") continue;
    const Bytes records = slice(bytes, section.sh_offset, section.sh_size).value_or(Bytes{});
    for (std::size_t at = 0; const auto record = read_at<Record>(records, at);) {
      if (record->attribute == accelerated_target) return record->value == 1;
      at += sizeof(Record) + (record->format == sized_format ? record->value : 0);
    }
  }
  return false;
}

Target cubin_target(const ElfFile& file, Bytes bytes) {
  constexpr int cuda_13_abi = 8;
  const Elf64_Ehdr& header = file.header();
  const int abi = header.e_ident[EI_ABIVERSION];
  if (abi > cuda_13_abi) return {};
  return {Target::Form::cubin, (abi == cuda_13_abi ? header.e_flags >> 8 : header.e_flags) & 0xff,
          is_for_one_gpu(file, bytes) ? 'a' : '\0'};
}

class Inspector {
 public:
  Result<> read_cubin(Bytes bytes) {
    const ElfFile file = BATON_TRY(ElfFile::parse(bytes));
    if (file.header().e_machine != EM_CUDA) return fail("the image is damaged: it is no cubin");
    if (file.header().e_shoff == 0) return fail("the image is damaged: the cubin has no sections");
    const std::size_t count = file.sections().size();
    const std::size_t names = file.header().e_shstrndx;
    if (count != 0 && (names >= count || file.sections()[names].sh_type != SHT_STRTAB))
      return fail("the image is damaged: the cubin's section names are missing");
    for (const Elf64_Shdr& section : file.sections()) {
      // The ELF reader passes over CUDA's own section types. Those that are not loaded into the
      // GPU are tables for the driver to read.
      const bool is_table = section.sh_type >= SHT_LOPROC && !(section.sh_flags & SHF_ALLOC);
      if (section.sh_link >= count ||
          (is_table && !slice(bytes, section.sh_offset, section.sh_size)))
        return fail("the image is damaged or truncated: section '{}' points outside the cubin",
                    file.name(section));
    }
    for (const auto& symbol : file.symbols(SHT_SYMTAB)) note_name(symbol.name);
    contents_.targets.push_back(cubin_target(file, bytes));
    return {};
  }

  Result<> read_ptx(Bytes bytes) {
    const std::string_view text = as_text(bytes);
    if (text.find_first_not_of('\0', text.find('\0')) != std::string_view::npos)
      return fail("the image is damaged: its PTX has a NUL character before its end");
    PtxWords words(text);
    const bool has_target =
        words.next() == ".version" && !words.next().empty() && words.next() == ".target";
    const std::string_view name = words.next();
    Target target{Target::Form::ptx};
    if (has_target && name.starts_with("sm_")) {
      const char* end = name.data() + name.size();
      const char* suffix = std::from_chars(name.data() + 3, end, target.sm).ptr;
      if (suffix != end) target.suffix = *suffix;
    }
    if (target.sm == 0) return fail("the image is damaged: its PTX names no .target sm_NN");
    for (auto word = words.next(); !word.empty(); word = words.next()) note_name(word);
    contents_.targets.push_back(target);
    return {};
  }

  Result<> read_fatbin(Bytes bytes) {
    const auto header = read_at<FatbinHeader>(bytes, 0);
    const auto members = header && header->header_size >= sizeof *header
                             ? slice(bytes, header->header_size, header->members_size)
                             : std::nullopt;
    if (!members || members->empty())
      return fail("the image is damaged or truncated: its fat binary does not fit its {} bytes",
                  bytes.size());
    for (Bytes rest = *members; !rest.empty();) {
      const auto member = read_at<FatbinMember>(rest, 0);
      const auto payload = member && member->header_size >= sizeof *member
                               ? slice(rest, member->header_size, member->payload_size)
                               : std::nullopt;
      if (!payload || member->compressed_size > payload->size())
        return fail("the image is damaged: a member of its fat binary runs past the end");
      BATON_TRY(read_member(*member, *payload));
      rest = rest.subspan(member->header_size + payload->size());
    }
    return {};
  }

  ImageContents finish() {
    for (const auto& [priority, name] : by_priority_)
      (name.starts_with(constructor_prefix) ? contents_.constructors : contents_.destructors)
          .emplace_back(name);
    return std::move(contents_);
  }

 private:
  Result<> read_member(const FatbinMember& member, Bytes payload) {
    Target target{Target::Form::unknown, member.sm};
    if (member.kind == FatbinMember::kind_cubin) target.form = Target::Form::cubin;
    if (member.kind == FatbinMember::kind_ptx) target.form = Target::Form::ptx;
    if (member.compressed_size == 0) {
      if (target.form == Target::Form::cubin) return read_cubin(payload);
      if (target.form == Target::Form::ptx) return read_ptx(payload);
    }
    contents_.targets.push_back(target);
    contents_.has_unread_code = contents_.may_print = true;
    return {};
  }

  void note_name(std::string_view name) {
    contents_.host_services.note_symbol(name);
    if (name == "vprintf") contents_.may_print = true;
    if ((name.starts_with(constructor_prefix) || name.starts_with(destructor_prefix)) &&
        seen_.insert(name).second)
      by_priority_.emplace(priority_of(name), name);
  }

  ImageContents contents_;
  std::set<std::string_view> seen_;
  std::multimap<unsigned, std::string_view> by_priority_;  // Equals keep the image's order.
};

}  // namespace

bool Target::runs_on(unsigned device_sm) const {
  if (form == Form::unknown) return true;  // The driver has the last word.
  if (suffix == 'a') return sm == device_sm;
  if (form == Form::cubin || suffix == 'f') return sm / 10 == device_sm / 10 && sm <= device_sm;
  return sm <= device_sm;
}

std::string Target::name() const {
  return fmt::format("sm_{}{}{}", sm, std::string_view(&suffix, suffix == '\0' ? 0 : 1),
                     form == Form::ptx ? " (PTX)" : "");
}

bool looks_like_image(Image image) { return is_cubin(image) || is_fatbin(image) || is_ptx(image); }

Result<ImageContents> inspect_image(Image image) {
  Inspector inspector;
  if (is_cubin(image))
    BATON_TRY(inspector.read_cubin(image));
  else if (is_fatbin(image))
    BATON_TRY(inspector.read_fatbin(image));
  else if (is_ptx(image))
    BATON_TRY(inspector.read_ptx(image));
  else
    return fail("the image is not a cubin, a CUDA fat binary or PTX");
  return inspector.finish();
}

Result<> check_targets(const ImageContents& contents, unsigned device_sm) {
  std::string built_for;
  for (const Target& target : contents.targets) {
    if (target.runs_on(device_sm)) return {};
    built_for += (built_for.empty() ? "" : ", ") + target.name();
  }
  return fail("the image was built for {}, and the device needs --offload-arch=sm_{}", built_for,
              device_sm);
}

}  // namespace baton::cuda
