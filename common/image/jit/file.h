// Whole-file reads and writes. An error is the system's reason alone; the caller names the file.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <string_view>

#include "baton/result.h"

namespace baton::jit {

// Owns a file descriptor, or holds -1.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File() { (void)close(); }

  // These two follow no link, and never block on a FIFO. After a failure, errno says why.
  static File open(int directory, const std::string& name);
  static File create(int directory, const std::string& name, mode_t mode);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  Result<struct stat> status() const;

  // Fails on anything but a regular file of at most `limit` bytes.
  Result<std::string> read_all(std::uint64_t limit) const;
  Result<> write_all(std::string_view bytes) const;

  // Sets the modification time to the file server's present, if the user may.
  void touch() const;

  // A network file system may report a full disk only here.
  Result<> close();

 private:
  int descriptor_;
};

// The present value of errno, in words.
Failure system_failure();

// Creates the file, which must not exist. After a failure, part of it may.
Result<> write_new_file(int directory, const std::string& name, mode_t mode,
                        std::string_view bytes);

}  // namespace baton::jit
