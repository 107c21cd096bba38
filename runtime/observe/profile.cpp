#include "runtime/observe/profile.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>
#include <thread>

#include "common/base/once.h"
#include "common/base/report.h"
#include "runtime/observe/ending_signals.h"
#include "runtime/program/registry.h"

namespace baton::observe {
namespace {

constexpr std::size_t buffer_bytes = 256 * KiB;
constexpr std::size_t max_bytes_of_numbers = 512;  // In one event, with their keys.
constexpr unsigned remembered_site_bits = 10;

// A killed program loses only what a thread recorded within this time.
constexpr std::chrono::milliseconds write_interval(200);

// Above every thread id that Linux gives.
constexpr std::uint32_t first_queue_lane = 1'000'000'000;
constexpr std::uint32_t queue_lanes_per_device = 1'000'000;

// Plain data, since threads offload after their thread_local objects have been destroyed.
struct ThreadState {
  std::uint32_t id = 0;
  void* buffer = nullptr;
  Time end_of_setup;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread;

// Writes into room that the caller has made. fmt would take most of an event's time.
struct Cursor {
  char* next;

  void text(std::string_view text) {
    std::memcpy(next, text.data(), text.size());
    next += text.size();
  }

  void number(std::string_view key, std::uint64_t value) {
    text(key);
    next = std::to_chars(next, next + 20, value).ptr;
  }

  void unless_zero(std::string_view key, std::uint64_t value) {
    if (value != 0) number(key, value);
  }

  // The fraction is written behind a 1, which keeps its zeros and then makes way for the point.
  void microseconds(std::string_view key, std::chrono::nanoseconds time) {
    const std::uint64_t nanoseconds = std::max<std::int64_t>(time.count(), 0);
    number(key, nanoseconds / 1000);
    char* const point = next;
    next = std::to_chars(point, point + 4, static_cast<unsigned>(1000 + nanoseconds % 1000)).ptr;
    *point = '.';
  }
};

}  // namespace

class Profile::Buffer {
 public:
  explicit Buffer(Profile& profile) : profile_(profile) {}

  // Only the thread that has claimed the buffer may record in it.
  bool try_to_claim() { return !is_claimed_.exchange(true, std::memory_order_acquire); }
  void release() { is_claimed_.store(false, std::memory_order_release); }

  [[gnu::flatten]] void record(const Site& site, std::span<const SiteItem> items,
                               const Event& event, Time end) {
    // Background work overlaps on its thread, which viewers cannot draw, but never on its queue.
    const std::uint32_t lane =
        event.facts.left_by_thread ? queue_lane(site, *event.facts.queue) : thread_id();
    const std::string& opening = find_site(site, items).opening;
    Cursor out = make_room(opening.size() + max_bytes_of_numbers);
    out.text(opening);
    const EventFacts& facts = event.facts;
    if (facts.queue) out.number(R"(,"queue":)", *facts.queue);
    out.unless_zero(R"(,"thread":)", facts.left_by_thread);
    out.unless_zero(R"(,"waits":)", facts.costs.waits);
    out.unless_zero(R"(,"to":)", facts.bytes_to);
    out.unless_zero(R"(,"from":)", facts.bytes_from);
    out.unless_zero(R"(,"staged":)", facts.costs.staged_bytes);
    out.unless_zero(R"(,"allocs":)", facts.allocations);
    out.number(R"(},"tid":)", lane);
    out.microseconds(R"(,"ts":)", event.start - profile_.file_.origin());
    out.microseconds(R"(,"dur":)", end - event.start);
    out.text("}");
    publish(out);

    if (end >= next_write_ || profile_.writes_at_once_.load(std::memory_order_relaxed)) {
      next_write_ = end + write_interval;
      write_out();
    }
  }

  // Needs no claim, and allocates nothing.
  void flush(TraceFile::Writer& writer) {
    const std::size_t end = finished_.load(std::memory_order_acquire);
    writer.append({text_.data() + written_, end - written_});
    written_ = end;
  }

 private:
  struct KnownSite {
    std::uint64_t epoch = Registry::no_epoch;
    Site site;
    std::vector<SiteItem> items;
    std::string opening;  // The text that all its events start with.
  };

  // A site may lie in either of two slots, so that two which collide do not evict each other.
  KnownSite& find_site(const Site& site, std::span<const SiteItem> items) {
    constexpr std::uint64_t spread = 0x9e3779b97f4a7c15;
    std::uint64_t hash = reinterpret_cast<std::uintptr_t>(site.caller) * 31 +
                         reinterpret_cast<std::uintptr_t>(site.location) + site.device;
    hash += reinterpret_cast<std::uintptr_t>(site.lateness);
    for (const SiteItem& item : items) hash = hash * 31 + item.traits();
    const std::size_t slot = (hash * spread) >> (64 - remembered_site_bits);
    const std::uint64_t epoch = Registry::epoch();
    for (const std::size_t index : {slot, slot ^ 1})
      if (KnownSite& known = sites_[index];
          known.epoch == epoch && known.site == site && std::ranges::equal(known.items, items))
        return known;
    return define(site, items, epoch, slot);
  }

  [[gnu::noinline]] KnownSite& define(const Site& site, std::span<const SiteItem> items,
                                      std::uint64_t epoch, std::size_t slot) {
    const std::uint32_t id = profile_.site_count_++;
    const SiteText text = describe_site(site, items);
    add_metadata(fmt::format(R"("name":"baton_site","args":{{"id":{},{}}})", id, text.fields));
    sites_[slot ^ 1] = std::move(sites_[slot]);
    sites_[slot] = {epoch,
                    site,
                    {items.begin(), items.end()},
                    fmt::format(",\n"
                                R"({{"ph":"X","name":{},"pid":{},"args":{{"site":{},"device":{})",
                                text.name, profile_.process_, id, site.device)};
    return sites_[slot];
  }

  [[gnu::noinline]] std::uint32_t queue_lane(const Site& site, std::uint32_t queue) {
    const std::uint32_t lane = first_queue_lane + site.device * queue_lanes_per_device + queue;
    if (named_lanes_.insert(lane).second)
      add_metadata(
          fmt::format(R"("name":"thread_name","tid":{},"args":{{"name":"device {} queue {}"}})",
                      lane, site.device, queue));
    return lane;
  }

  void add_metadata(const std::string& fields) {
    const std::string line = fmt::format(
        ",\n"
        R"({{"ph":"M","pid":{},{}}})",
        profile_.process_, fields);
    if (line.size() > text_.size()) return TraceFile::Writer(profile_.file_).append(line);
    Cursor out = make_room(line.size());
    out.text(line);
    publish(out);
  }

  Cursor make_room(std::size_t bytes) {
    if (finished_.load(std::memory_order_relaxed) + bytes > text_.size()) write_out();
    return {text_.data() + finished_.load(std::memory_order_relaxed)};
  }

  void publish(Cursor end) { finished_.store(end.next - text_.data(), std::memory_order_release); }

  [[gnu::noinline]] void write_out() {
    TraceFile::Writer writer(profile_.file_);
    flush(writer);
    finished_ = written_ = 0;
  }

  Profile& profile_;
  std::atomic<bool> is_claimed_ = false;
  Time next_write_;
  std::atomic<std::size_t> finished_ = 0;  // So much of the text is whole events.
  std::size_t written_ = 0;                // So much of that is in the file. Needs a Writer.
  std::set<std::uint32_t> named_lanes_;
  std::array<KnownSite, 1 << remembered_site_bits> sites_;
  std::array<char, buffer_bytes> text_;
};

// A forked child writes each event at once, since such children mostly end with _exit.
Profile::Profile(bool is_forked_child)
    : process_(getpid()),
      file_(settings().profile_pattern, is_forked_child),
      writes_at_once_(is_forked_child) {}

void Profile::start() {
  const std::string& pattern = settings().profile_pattern;
  if (pattern.empty()) return;
  const Result<>& opened = made_once([] {
    auto* profile = new Profile(false);
    auto* result = new Result<>(profile->file_.open());
    if (!*result) return result;
    current_ = profile;
    std::atexit(begin_exit);
    set_last_act(finish);
    watch_ending_signals<finish>();
    pthread_atfork(nullptr, nullptr, restart_in_child);
    return result;
  });
  if (!opened)
    report_fatal(fmt::format("LIBOMPTARGET_PROFILE=\"{}\": {}", pattern, opened.error().message));
}

void Profile::flush(TraceFile::Writer& writer) {
  for (const auto& slot : buffers_)
    if (Buffer* buffer = slot) buffer->flush(writer);
}

// Destructors and other threads may still offload, and any of them may end the process.
void Profile::begin_exit() {
  Profile& profile = *current();
  profile.writes_at_once_ = true;
  TraceFile::Writer writer(profile.file_);
  profile.flush(writer);
}

// The process is about to end: by a fatal error, by a signal, or after the program's destructors.
void Profile::finish() {
  Profile* profile = current();
  // A signal may reach a child before it has a profile of its own.
  if (!profile || profile->process_ != getpid()) return;
  profile->writes_at_once_ = true;
  TraceFile::Writer writer(profile->file_);
  profile->flush(writer);
  writer.shut_out_other_threads();
}

// The parent's buffers are its own to write, and its locks may be held by threads that are gone.
void Profile::restart_in_child() {
  current()->file_.close_inherited();
  this_thread = {};
  current_ = new Profile(true);
}

std::uint32_t Profile::thread_id() {
  if (this_thread.id == 0) [[unlikely]]
    this_thread.id = gettid();
  return this_thread.id;
}

Time Profile::end_of_setup() { return this_thread.end_of_setup; }

Profile::Buffer& Profile::buffer_at(std::size_t turn) {
  std::atomic<Buffer*>& slot = buffers_[turn % buffers_.size()];
  if (Buffer* vacant = slot; !vacant) {
    auto* made = new Buffer(*this);
    if (!slot.compare_exchange_strong(vacant, made)) delete made;
  }
  return *slot;
}

Profile::Buffer& Profile::claim_buffer() {
  auto* buffer = static_cast<Buffer*>(this_thread.buffer);
  while (!buffer || !buffer->try_to_claim()) [[unlikely]] {
    if (buffer) std::this_thread::yield();
    this_thread.buffer = buffer = &buffer_at(next_turn_++);
  }
  return *buffer;
}

void Profile::record(const Site& site, std::span<const SiteItem> items, const Event& event) {
  const Time end = now();
  Buffer& buffer = claim_buffer();
  buffer.record(site, items, event, end);
  buffer.release();
}

void Profile::record_setup(const Site& site, Time start) {
  record(site, {}, {.start = start});
  this_thread.end_of_setup = now();
}

}  // namespace baton::observe
