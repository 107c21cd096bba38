// A bounds-checked view of a little-endian 64-bit ELF file, for plugins and the runtime alike.
#pragma once

#include <elf.h>

#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "baton/result.h"

namespace baton {

using Bytes = std::span<const std::byte>;

inline std::optional<Bytes> slice(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.subspan(offset, size);
}

// Copies, since images need not be aligned.
template <class T>
std::optional<T> read_at(Bytes bytes, std::uint64_t offset) {
  const auto source = slice(bytes, offset, sizeof(T));
  if (!source) return std::nullopt;
  T value;
  std::memcpy(&value, source->data(), sizeof value);
  return value;
}

// The NUL-terminated string at an offset.
inline std::optional<std::string_view> string_at(Bytes bytes, std::uint64_t offset) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto end = text.find('\0', offset);
  if (end == std::string_view::npos) return std::nullopt;
  return text.substr(offset, end - offset);
}

class ElfFile {
 public:
  struct Symbol {
    std::string_view name;
    Elf64_Sym entry;

    bool is_defined() const { return entry.st_shndx != SHN_UNDEF; }
    bool is_weak() const { return ELF64_ST_BIND(entry.st_info) == STB_WEAK; }
  };

  // The header alone, if the bytes begin like such a file.
  static std::optional<Elf64_Ehdr> peek(Bytes bytes) {
    const auto header = read_at<Elf64_Ehdr>(bytes, 0);
    if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
      return std::nullopt;
    return header;
  }

  // Succeeds only if every section and segment lies inside the bytes, which must outlive the view.
  static Result<ElfFile> parse(Bytes bytes) {
    const auto header = peek(bytes);
    if (!header) return fail("the image is damaged: it has no 64-bit ELF header");
    ElfFile file(bytes, *header);
    for (std::uint64_t i = 0; i < header->e_phnum; ++i) {
      const auto segment = file.table_row<Elf64_Phdr>(header->e_phoff, header->e_phentsize, i);
      if (!segment || !slice(bytes, segment->p_offset, segment->p_filesz))
        return file.beyond_end("segment", i);
      file.segments_.push_back(*segment);
    }
    for (std::uint64_t i = 0; i < header->e_shnum; ++i) {
      const auto section = file.table_row<Elf64_Shdr>(header->e_shoff, header->e_shentsize, i);
      if (!section ||
          (occupies_file(*section) && !slice(bytes, section->sh_offset, section->sh_size)))
        return file.beyond_end("section", i);
      file.sections_.push_back(*section);
    }
    return file;
  }

  const Elf64_Ehdr& header() const { return header_; }
  std::span<const Elf64_Phdr> segments() const { return segments_; }
  std::span<const Elf64_Shdr> sections() const { return sections_; }

  Bytes contents(const Elf64_Shdr& section) const {
    if (!occupies_file(section)) return {};
    return slice(bytes_, section.sh_offset, section.sh_size).value_or(Bytes{});
  }

  std::string_view name(const Elf64_Shdr& section) const {
    return string_in(header_.e_shstrndx, section.sh_name);
  }

  // The named symbols of the first table of that type: SHT_SYMTAB or SHT_DYNSYM.
  std::vector<Symbol> symbols(std::uint32_t table_type) const {
    std::vector<Symbol> found;
    for (const auto& table : sections_) {
      if (table.sh_type != table_type) continue;
      const Bytes rows = contents(table);
      for (std::size_t at = 0; const auto entry = read_at<Elf64_Sym>(rows, at); at += sizeof *entry)
        if (const auto text = string_in(table.sh_link, entry->st_name); !text.empty())
          found.push_back({text, *entry});
      break;
    }
    return found;
  }

  // A symbol's initial bytes, if the file holds them.
  std::optional<Bytes> contents(const Symbol& symbol) const {
    if (!symbol.is_defined() || symbol.entry.st_shndx >= sections_.size()) return std::nullopt;
    const auto& section = sections_[symbol.entry.st_shndx];
    return slice(contents(section), symbol.entry.st_value - section.sh_addr, symbol.entry.st_size);
  }

 private:
  ElfFile(Bytes bytes, const Elf64_Ehdr& header) : bytes_(bytes), header_(header) {}

  // CUDA has section types of its own for zeroed and shared memory, whose sizes are not file sizes.
  static bool occupies_file(const Elf64_Shdr& section) {
    return section.sh_type != SHT_NOBITS && section.sh_type != SHT_NULL &&
           section.sh_type < SHT_LOPROC;
  }

  template <class Row>
  std::optional<Row> table_row(std::uint64_t table, std::uint16_t row_size, std::uint64_t i) const {
    if (row_size != sizeof(Row) || table > bytes_.size()) return std::nullopt;
    return read_at<Row>(bytes_, table + i * sizeof(Row));
  }

  std::string_view string_in(std::size_t section, std::uint64_t offset) const {
    if (section >= sections_.size()) return {};
    return string_at(contents(sections_[section]), offset).value_or("");
  }

  Failure beyond_end(std::string_view what, std::uint64_t index) const {
    return fail("the image is damaged or truncated: ELF {} {} lies outside its {} bytes", what,
                index, bytes_.size());
  }

  Bytes bytes_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace baton
