// What a program or a shared library says about itself, read from its file without running it.
#pragma once

#include <memory>

#include "common/image/offload_image.h"

namespace baton::tools {

class ProgramFile {
 public:
  // Fails, naming the path, unless it is an undamaged 64-bit ELF file.
  static Result<ProgramFile> open(const std::string& path);

  const std::string& path() const { return path_; }

  // The embedded device code, of clang 16 to 23. The views live as long as this object or a copy.
  Result<std::vector<OffloadImage>> images() const;

  // The major version of the newest clang that built a part of it, or 0.
  int clang_version() const { return OffloadImage{bytes_}.clang_version(); }

  // Whether ROCm's amdclang, or AOMP, built a part of it.
  bool is_from_amds_clang() const;

  // The strings of the dynamic section under a tag such as DT_NEEDED or DT_RPATH.
  std::vector<std::string> dynamic_strings(std::int64_t tag) const;

  // The dynamic loader that it asks for. Empty for a library or a static program.
  std::string interpreter() const;

 private:
  ProgramFile(std::string path, std::shared_ptr<void> mapping, Bytes bytes, ElfFile elf)
      : path_(std::move(path)), mapping_(std::move(mapping)), bytes_(bytes), elf_(std::move(elf)) {}

  std::string path_;
  std::shared_ptr<void> mapping_;
  Bytes bytes_;
  ElfFile elf_;
};

}  // namespace baton::tools
