#include "common/image/jit/file.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace baton::jit {

Failure system_failure() { return fail("{}", std::strerror(errno)); }

File File::open(int directory, const std::string& name) {
  return File(openat(directory, name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

File File::create(int directory, const std::string& name, mode_t mode) {
  return File(openat(directory, name.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode));
}

Result<struct stat> File::status() const {
  struct stat found{};
  if (fstat(descriptor_, &found) != 0) return system_failure();
  return found;
}

Result<std::string> File::read_all(std::uint64_t limit) const {
  const struct stat found = BATON_TRY(status());
  if (!S_ISREG(found.st_mode)) return fail("it is not a regular file");
  if (static_cast<std::uint64_t>(found.st_size) > limit)
    return fail("it has {} bytes, and the limit is {}", found.st_size, limit);
  std::string bytes(found.st_size, '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = read(descriptor_, bytes.data() + done, bytes.size() - done);
    if (count < 0 && errno != EINTR) return system_failure();
    if (count == 0) bytes.resize(done);
    if (count > 0) done += count;
  }
  return bytes;
}

Result<> File::write_all(std::string_view bytes) const {
  // Going past this limit would end the program with SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur)
    return fail("{} bytes exceed the limit on file size (ulimit -f)", bytes.size());
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return system_failure();
    if (count > 0) bytes.remove_prefix(count);
  }
  return {};
}

void File::touch() const { futimens(descriptor_, nullptr); }

Result<> File::close() {
  if (*this && ::close(std::exchange(descriptor_, -1)) != 0) return system_failure();
  return {};
}

Result<> write_new_file(int directory, const std::string& name, mode_t mode,
                        std::string_view bytes) {
  File file = File::create(directory, name, mode);
  if (!file) return system_failure();
  BATON_TRY(file.write_all(bytes));
  return file.close();
}

}  // namespace baton::jit
