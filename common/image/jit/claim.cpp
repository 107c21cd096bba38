#include "common/image/jit/claim.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <thread>

namespace baton::jit {
namespace {

using namespace std::chrono_literals;

// Longer than the coarsest file times, which go in whole seconds.
constexpr auto longest_silence = 4s;

// A claim this old is not watched at all. Clocks that differ by more only cost a compile.
constexpr time_t abandoned_seconds = 60;

constexpr std::chrono::microseconds shortest_pause = 2ms;
constexpr std::chrono::microseconds longest_pause = 250ms;
constexpr std::size_t max_claim_bytes = 256;

// Equal in two processes if they can see each other by process id. Empty if unknown.
std::string process_id_space() {
  char boot[36];
  const File boot_id = File::open(AT_FDCWD, "/proc/sys/kernel/random/boot_id");
  struct stat space{};
  if (!boot_id || read(boot_id.descriptor(), boot, sizeof boot) != sizeof boot ||
      stat("/proc/self/ns/pid", &space) != 0)
    return "";
  return fmt::format("{} {} ", std::string_view(boot, sizeof boot), space.st_ino);
}

bool holder_has_died(const File& claim, const std::string& own_space) {
  const auto text = claim.read_all(max_claim_bytes);
  if (own_space.empty() || !text || !text->starts_with(own_space)) return false;
  pid_t holder = 0;
  std::from_chars(text->data() + own_space.size(), text->data() + text->size(), holder);
  return holder > 0 && kill(holder, 0) != 0 && errno == ESRCH;
}

}  // namespace

Claim::Claim(const CacheDirectory& directory, const Key& key)
    : directory_(directory), file_name_(key.name().append(claim_suffix)) {}

Claim::~Claim() {
  // A claim without a name was taken for abandoned, and the name may now be another's.
  const auto status = file_.status();
  if (!status || status->st_nlink == 0) return;
  (void)file_.close();
  (void)directory_.remove(file_name_);
}

bool Claim::try_take() {
  file_ = File::create(directory_.descriptor(), file_name_, directory_.file_mode());
  if (!file_) return errno != EEXIST;
  (void)file_.write_all(fmt::format("{}{}\n", process_id_space(), getpid()));
  return true;
}

void Claim::show_life() const {
  if (file_) file_.touch();
}

void Claim::wait_for_holder(std::chrono::steady_clock::time_point deadline) const {
  using Clock = std::chrono::steady_clock;
  const std::string own_space = process_id_space();
  const auto start = Clock::now();
  auto last_sign_of_life = start;
  std::optional<struct stat> previous;
  for (auto now = start; now < deadline; now = Clock::now()) {
    // Opening it afresh makes NFS ask the server, where stat would answer from its cache.
    File claim = File::open(directory_.descriptor(), file_name_);
    const auto status = claim.status();
    if (!status || (previous && previous->st_ino != status->st_ino)) return;
    if (previous && (previous->st_mtim.tv_sec != status->st_mtim.tv_sec ||
                     previous->st_mtim.tv_nsec != status->st_mtim.tv_nsec))
      last_sign_of_life = now;
    previous = *status;

    if (now - last_sign_of_life > longest_silence ||
        time(nullptr) - status->st_mtime > abandoned_seconds || holder_has_died(claim, own_space)) {
      // Another waiter may have got here first, and put a claim of its own in this one's place.
      if (const auto latest = claim.status(); latest && latest->st_nlink > 0)
        (void)directory_.remove(file_name_);
      return;
    }
    (void)claim.close();
    // Looking ever less often adds at most a twentieth to the wait.
    const auto waited = std::chrono::duration_cast<std::chrono::microseconds>(now - start);
    std::this_thread::sleep_for(std::clamp(waited / 20, shortest_pause, longest_pause));
  }
}

}  // namespace baton::jit
