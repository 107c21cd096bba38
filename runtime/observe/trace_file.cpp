#include "runtime/observe/trace_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>

#include "common/base/report.h"
#include "common/base/setting_values.h"
#include "runtime/observe/site.h"

namespace baton::observe {
namespace {

constexpr int format_version = 2;

// Both have the same length, so that one can replace the other.
constexpr std::string_view closing_brackets(bool is_complete) {
  return is_complete ? "\n],\"complete\":true }\n" : "\n],\"complete\":false}\n";
}

// Open MPI's and MPICH's own come first: under mpirun, Slurm's numbers a node's daemon.
std::optional<std::int64_t> launcher_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"})
    if (const char* value = std::getenv(name))
      if (const auto rank = parse_integer(value, 0, INT32_MAX)) return *rank;
  return std::nullopt;
}

std::string with_process_id(const std::string& path) {
  return fmt::format("{}.{}", path, getpid());
}

std::pair<dev_t, ino_t> identity_of(int descriptor) {
  struct stat status = {};
  fstat(descriptor, &status);
  return {status.st_dev, status.st_ino};
}

bool write_all(int descriptor, std::string_view text, std::int64_t offset) {
  while (!text.empty()) {
    const ssize_t written = pwrite(descriptor, text.data(), text.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    text.remove_prefix(written);
    offset += written;
  }
  return true;
}

}  // namespace

TraceFile::TraceFile(std::string pattern, bool is_forked_child)
    : pattern_(std::move(pattern)),
      is_forked_child_(is_forked_child),
      is_complete_(is_forked_child) {}

Result<std::string> TraceFile::choose_path() const {
  std::string path;
  bool names_process = false;
  for (std::size_t i = 0; i < pattern_.size(); ++i) {
    if (pattern_[i] != '%') {
      path += pattern_[i];
      continue;
    }
    const char letter = pattern_[++i];
    if (letter != 'p' && letter != 'r' && letter != '%')
      return fail("a percent sign must begin %p (the process), %r (the rank) or %%");
    names_process |= letter == 'p';
    path += letter == '%' ? "%"
                          : std::to_string(letter == 'p' ? getpid() : launcher_rank().value_or(0));
  }
  return is_forked_child_ && !names_process ? with_process_id(path) : path;
}

// False if a running process is writing that file. Not every file system can tell.
Result<bool> TraceFile::try_to_claim(const std::string& path) {
  path_ = path;
  const int opened = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (opened < 0) return fail("cannot write {}: {}", path, std::strerror(errno));
  struct stat status = {};
  const bool is_regular = fstat(opened, &status) == 0 && S_ISREG(status.st_mode);
  if (is_regular && flock(opened, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(opened);
    return false;
  }
  descriptor_ = opened;
  identity_ = identity_of(opened);
  std::error_code ignored;
  absolute_path_ = std::filesystem::absolute(path, ignored);
  if (is_regular && ftruncate(opened, 0) != 0)
    return fail("cannot empty {}: {}", path, std::strerror(errno));
  return true;
}

Result<> TraceFile::open() {
  const std::string path = BATON_TRY(choose_path());
  if (!BATON_TRY(try_to_claim(path))) {
    if (!BATON_TRY(try_to_claim(with_process_id(path))))
      return fail("other processes are writing {} and {}", path, path_);
    report(fmt::format(
        "another process is writing {}, so this one's profile goes to {}; put %r or %p in the name",
        path, path_));
  }
  return write(header());
}

std::string TraceFile::header() const {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  const auto rank = launcher_rank();
  const std::string_view program = program_invocation_short_name;
  const auto start =
      std::chrono::duration_cast<std::chrono::microseconds>(wall_origin_.time_since_epoch());
  return fmt::format(
      R"({{"otherData":{{"format":"baton-trace","version":{},"program":{},"host":{},"pid":{},{})"
      R"("start_unix_us":{}}},"displayTimeUnit":"ns","traceEvents":[)"
      "\n"
      R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
      format_version, quote(program), quote(host.data()), getpid(),
      rank ? fmt::format(R"("rank":{},)", *rank) : "", start.count(), getpid(),
      quote(rank ? fmt::format("{} rank {}", program, *rank) : std::string(program)));
}

Result<> TraceFile::write(std::string_view text) {
  if (write_all(descriptor_, text, size_) &&
      write_all(descriptor_, closing_brackets(is_complete_), size_ + std::ssize(text))) {
    size_ += std::ssize(text);
    return {};
  }
  const char* reason =
      errno == ESPIPE ? "it is a pipe or terminal, not a file" : std::strerror(errno);
  // What was whole before fits again, even on a full disk.
  if (size_ > 0 && ftruncate(descriptor_, size_) == 0)
    write_all(descriptor_, closing_brackets(false), size_);
  return fail("cannot write {}: {}", path_, reason);
}

// A program may close all its descriptors, and the number may then stand for a file of its own.
Result<> TraceFile::reopen_if_closed() {
  if (identity_of(descriptor_) == identity_) return {};
  const int opened = ::open(absolute_path_.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK);
  if (opened < 0) return fail("cannot open {} again: {}", path_, std::strerror(errno));
  if (identity_of(opened) != identity_) {
    close(opened);
    return fail("{} has been replaced", path_);
  }
  flock(opened, LOCK_EX | LOCK_NB);
  descriptor_ = opened;
  return {};
}

TraceFile::Writer::Writer(TraceFile& file) : file_(file) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &signals_blocked_before_);
  file_.mutex_.lock();
}

TraceFile::Writer::~Writer() {
  file_.mutex_.unlock();
  pthread_sigmask(SIG_SETMASK, &signals_blocked_before_, nullptr);
}

void TraceFile::Writer::append(std::string_view events) {
  if (events.empty() || file_.has_failed_) return;
  if (file_.only_thread_ != 0 && file_.only_thread_ != gettid()) return;
  Result<> result = file_.descriptor_ < 0 ? file_.open() : file_.reopen_if_closed();
  if (result) result = file_.write(events);
  if (result) return;
  file_.has_failed_ = true;
  report(fmt::format("warning: the profile ends here: {}", result.error().message));
}

void TraceFile::Writer::mark_complete() {
  if (std::exchange(file_.is_complete_, true) || file_.has_failed_) return;
  if (file_.reopen_if_closed()) static_cast<void>(file_.write(""));
}

void TraceFile::Writer::shut_out_other_threads() {
  if (file_.only_thread_ == 0) file_.only_thread_ = gettid();
}

void TraceFile::close_inherited() {
  if (descriptor_ >= 0 && identity_of(descriptor_) == identity_) close(descriptor_);
}

}  // namespace baton::observe
