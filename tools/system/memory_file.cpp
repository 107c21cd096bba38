#include "tools/system/memory_file.h"

#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace baton::tools {

Result<MemoryFile> MemoryFile::create() {
  FileDescriptor file(memfd_create("baton", MFD_CLOEXEC));
  if (!file) return fail("memfd_create failed: {}", std::strerror(errno));
  return MemoryFile(std::move(file));
}

std::string MemoryFile::path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), file_.get());
}

std::string MemoryFile::contents() const {
  std::string text;
  std::array<char, 65536> block;
  for (;;) {
    const ssize_t length = pread(file_.get(), block.data(), block.size(), text.size());
    if (length <= 0) return text;
    text.append(block.data(), length);
  }
}

}  // namespace baton::tools
