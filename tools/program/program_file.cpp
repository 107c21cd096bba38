#include "tools/program/program_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "tools/system/file_descriptor.h"

namespace baton::tools {
namespace {

// Every clang keeps its images in this section, each in a wrapper, even those that register the
// bare code. The linker may pad between wrappers with zeros.
constexpr std::string_view image_section = ".llvm.offloading";
constexpr std::size_t wrapper_size_offset = 8;

Result<> append_images(Bytes rest, std::vector<OffloadImage>& images) {
  while (!rest.empty()) {
    if (rest.front() == std::byte{0}) {
      rest = rest.subspan(1);
      continue;
    }
    const auto size = read_at<std::uint64_t>(rest, wrapper_size_offset);
    if (!size || *size > rest.size()) return fail("an image is damaged or truncated");
    const OffloadImage image = BATON_TRY(unwrap_image(rest.first(*size)));
    if (!image.was_wrapped) return fail("an image is damaged: it has no wrapper");
    images.push_back(image);
    rest = rest.subspan(*size);
  }
  return {};
}

}  // namespace

Result<ProgramFile> ProgramFile::open(const std::string& path) {
  const auto unreadable = [&] { return fail("cannot read {}: {}", path, std::strerror(errno)); };
  const auto not_elf = [&] { return fail("{} is not a 64-bit ELF program or library", path); };

  // Without O_NONBLOCK, a named pipe would hold this up for ever.
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return unreadable();
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return not_elf();
  const std::size_t size = status.st_size;
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) return unreadable();
  std::shared_ptr<void> mapping(address, [size](void* start) { munmap(start, size); });

  const Bytes bytes(static_cast<const std::byte*>(address), size);
  if (!ElfFile::peek(bytes)) return not_elf();
  auto elf = ElfFile::parse(bytes);
  if (!elf) return fail("{}: {}", path, elf.error().message);
  return ProgramFile(path, std::move(mapping), bytes, *std::move(elf));
}

Result<std::vector<OffloadImage>> ProgramFile::images() const {
  std::vector<OffloadImage> images;
  for (const Elf64_Shdr& section : elf_.sections()) {
    if (elf_.name(section) != image_section) continue;
    if (const auto read = append_images(elf_.contents(section), images); !read)
      return fail("{}: {}", path_, read.error().message);
  }
  return images;
}

bool ProgramFile::is_from_amds_clang() const {
  for (const Elf64_Shdr& section : elf_.sections()) {
    if (elf_.name(section) != ".comment") continue;
    const Bytes bytes = elf_.contents(section);
    const std::string_view compilers(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    for (const char* mark : {"AMD clang version", "AOMP"})
      if (compilers.find(mark) != std::string_view::npos) return true;
  }
  return false;
}

std::vector<std::string> ProgramFile::dynamic_strings(std::int64_t tag) const {
  std::vector<std::string> strings;
  for (const Elf64_Shdr& section : elf_.sections()) {
    if (section.sh_type != SHT_DYNAMIC || section.sh_link >= elf_.sections().size()) continue;
    const Bytes rows = elf_.contents(section);
    const Bytes text = elf_.contents(elf_.sections()[section.sh_link]);
    for (std::size_t at = 0; const auto row = read_at<Elf64_Dyn>(rows, at); at += sizeof *row)
      if (row->d_tag == tag) strings.emplace_back(string_at(text, row->d_un.d_val).value_or(""));
  }
  return strings;
}

std::string ProgramFile::interpreter() const {
  for (const Elf64_Phdr& segment : elf_.segments())
    if (segment.p_type == PT_INTERP)
      return std::string(string_at(bytes_, segment.p_offset).value_or(""));
  return {};
}

}  // namespace baton::tools
