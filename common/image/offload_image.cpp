#include "common/image/offload_image.h"

#include <charconv>

#include "common/image/jit/bitcode.h"

namespace baton {
namespace {

constexpr std::uint32_t wrapper_magic = 0xad10ff10;
constexpr std::uint32_t bitcode_magic = 0xdec04342;
constexpr std::uint32_t fat_binary_magic = 0xba55ed50;

struct WrapperHeader {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint64_t total_size;
  std::uint64_t record_offset;
  std::uint64_t record_size;
};

struct WrapperRecord {
  std::uint16_t image_kind;
  std::uint16_t producer;
  std::uint32_t flags;
  std::uint64_t strings_offset;
  std::uint64_t string_count;
  std::uint64_t image_offset;
  std::uint64_t image_size;
};

struct WrapperString {
  std::uint64_t key_offset;
  std::uint64_t value_offset;
};

static_assert(sizeof(WrapperHeader) == 32 && sizeof(WrapperRecord) == 40);

constexpr std::uint64_t max_wrapper_strings = 1024;

}  // namespace

Result<OffloadImage> unwrap_image(Bytes bytes) {
  if (bytes.size() > max_image_bytes)
    return fail("the image claims {} bytes, and the limit is {}", bytes.size(), max_image_bytes);
  if (read_at<std::uint32_t>(bytes, 0) != wrapper_magic) return OffloadImage{bytes};

  const auto damaged = [&](std::string_view part) {
    return fail("the image is damaged or truncated: its wrapper's {} lies outside its {} bytes",
                part, bytes.size());
  };
  const auto header = read_at<WrapperHeader>(bytes, 0);
  if (!header) return damaged("header");
  // Version 2 may hold several records, of which clang's linker wrapper writes one.
  if (header->version != 1 && header->version != 2)
    return fail("the image's wrapper has version {}, and Baton knows 1 and 2", header->version);
  const auto record = read_at<WrapperRecord>(bytes, header->record_offset);
  if (!record) return damaged("record");
  const auto code = slice(bytes, record->image_offset, record->image_size);
  if (!code) return damaged("code");
  if (record->string_count > max_wrapper_strings) return damaged("string table");

  OffloadImage image{*code, true};
  const std::uint64_t row_size = sizeof(WrapperString) + (header->version == 2 ? 8 : 0);
  for (std::uint64_t i = 0; i < record->string_count; ++i) {
    const auto row = read_at<WrapperString>(bytes, record->strings_offset + i * row_size);
    const auto key = row ? string_at(bytes, row->key_offset) : std::nullopt;
    const auto value = row ? string_at(bytes, row->value_offset) : std::nullopt;
    if (!key || !value) return damaged("string table");
    if (key == "arch") image.architecture = *value;
  }
  return image;
}

bool OffloadImage::is_bitcode() const { return read_at<std::uint32_t>(code, 0) == bitcode_magic; }

std::string OffloadImage::kind() const {
  if (is_bitcode()) {
    const auto info = jit::inspect_bitcode(code);
    return info ? fmt::format("{} bitcode", info->triple) : "damaged bitcode";
  }
  if (read_at<std::uint32_t>(code, 0) == fat_binary_magic) return "CUDA";
  const auto header = ElfFile::peek(code);
  if (!header) return fmt::format("damaged or unknown code of {} bytes", code.size());
  switch (header->e_machine) {
    case EM_X86_64:
      return "x86-64";
    case EM_AMDGPU:
      return "AMDGPU";
    case EM_CUDA:
      return "CUDA";
    default:
      return fmt::format("ELF machine {}", header->e_machine);
  }
}

int OffloadImage::clang_version() const {
  if (is_bitcode()) return jit::inspect_bitcode(code).value_or(jit::BitcodeInfo{}).llvm_version();
  const auto file = ElfFile::parse(code);
  if (!file) return 0;
  constexpr std::string_view marker = "clang version ";
  int version = 0;
  for (const auto& section : file->sections()) {
    if (file->name(section) != ".comment") continue;
    const Bytes bytes = file->contents(section);
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    // Vendor libraries that were linked in name their own, older, compilers.
    for (auto at = text.find(marker); at != std::string_view::npos; at = text.find(marker, at)) {
      at += marker.size();
      int named = 0;
      std::from_chars(text.data() + at, text.data() + text.size(), named);
      version = std::max(version, named);
    }
  }
  return version;
}

}  // namespace baton
