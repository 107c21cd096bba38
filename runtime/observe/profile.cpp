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
constexpr std::uint32_t first_background_track = 1'000'000'000;
constexpr std::uint32_t first_device_track = 1'500'000'000;
constexpr std::uint32_t tracks_per_device = 1'000'000;
static_assert(max_devices * tracks_per_device <= first_device_track - first_background_track);

// A buffer takes this many at a time, so that threads seldom meet at the counter.
constexpr std::uint64_t flows_per_turn = 256;

// In the order of TimedPhase::Kind.
constexpr std::array<std::string_view, 3> phase_names = {"upload", "kernel", "download"};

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
    const std::uint32_t track =
        event.facts.left_by_thread ? background_track(site, *event.facts.queue) : thread_id();
    const KnownSite& known = find_site(site, items);
    const std::uint64_t flow = event.on_devices.empty() ? 0 : take_flow();
    Cursor out = make_room(known.opening.size() + max_bytes_of_numbers);
    out.text(known.opening);
    const EventFacts& facts = event.facts;
    if (facts.queue) out.number(R"(,"queue":)", *facts.queue);
    out.unless_zero(R"(,"thread":)", facts.left_by_thread);
    out.unless_zero(R"(,"waits":)", facts.costs.waits);
    out.unless_zero(R"(,"to":)", facts.bytes_to);
    out.unless_zero(R"(,"from":)", facts.bytes_from);
    out.unless_zero(R"(,"staged":)", facts.costs.staged_bytes);
    out.unless_zero(R"(,"allocs":)", facts.allocations);
    out.unless_zero(R"(,"untimed":)", facts.untimed_phases);
    add_place(out, track, {event.start, end});
    out.unless_zero(R"(,"bind_id":)", flow);
    out.text(flow != 0 ? R"(,"flow_out":true})" : "}");
    publish(out);
    for (const DeviceEvent& each : event.on_devices)
      record_on_device(known, each, flow, &each == &event.on_devices.back());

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
    std::string opening;           // The text that all its calls start with.
    std::string after_phase_name;  // What follows that in the name of a device event.
  };

  void record_on_device(const KnownSite& site, const DeviceEvent& event, std::uint64_t flow,
                        bool ends_flow) {
    const std::uint32_t track = device_track(event.queue);
    const std::string_view phase = phase_names[static_cast<std::size_t>(event.kind)];
    Cursor out = make_room(site.after_phase_name.size() + max_bytes_of_numbers);
    out.text(
        ",\n"
        R"({"ph":"X","cat":")");
    out.text(phase);
    out.text(R"(","name":")");
    out.text(phase);
    out.text(site.after_phase_name);
    out.number(R"(,"device":)", event.queue.device->number);
    out.number(R"(,"queue":)", event.queue.number);
    if (event.queue.is_lane) out.text(R"(,"chain":true)");
    out.unless_zero(R"(,"bytes":)", event.bytes);
    if (const Launch* launch = event.launch) {
      out.number(R"(,"teams":)", volume(launch->groups));
      out.number(R"(,"threads":)", volume(launch->group_size));
      out.unless_zero(R"(,"dynamic_shared":)", launch->dynamic_shared_bytes);
    }
    add_place(out, track, event.time);
    out.number(R"(,"bind_id":)", flow);
    out.text(ends_flow ? R"(,"flow_in":true})" : R"(,"flow_in":true,"flow_out":true})");
    publish(out);
  }

  // Ends the event's arguments.
  void add_place(Cursor& out, std::uint32_t track, v2::Interval time) const {
    out.number(R"(},"tid":)", track);
    out.microseconds(R"(,"ts":)", time.start - profile_.file_.origin());
    out.microseconds(R"(,"dur":)", time.end - time.start);
  }

  std::uint64_t take_flow() {
    if (next_flow_ == end_of_flows_) {
      next_flow_ = profile_.next_flow_.fetch_add(flows_per_turn, std::memory_order_relaxed);
      end_of_flows_ = next_flow_ + flows_per_turn;
    }
    return next_flow_++;
  }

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
    sites_[slot] = {
        epoch,
        site,
        {items.begin(), items.end()},
        fmt::format(",\n"
                    R"({{"ph":"X","name":{},"pid":{},"args":{{"site":{},"device":{})",
                    text.name, profile_.process_, id, site.device),
        fmt::format(R"({},"pid":{},"args":{{"site":{})",
                    text.name.substr(1 + std::strlen(site.kind)), profile_.process_, id)};
    return sites_[slot];
  }

  [[gnu::noinline]] std::uint32_t background_track(const Site& site, std::uint32_t queue) {
    const std::uint32_t track = first_background_track + site.device * tracks_per_device + queue;
    if (named_tracks_.insert(track).second)
      name_track(track, fmt::format("nowait calls for device {}, {}", site.device, queue));
    return track;
  }

  std::uint32_t device_track(const DeviceQueue& queue) {
    const std::uint32_t track = first_device_track + queue.device->number * tracks_per_device +
                                (queue.is_lane ? tracks_per_device / 2 : 0) + queue.number;
    if (!named_tracks_.contains(track)) introduce(queue, track);
    return track;
  }

  [[gnu::noinline]] void introduce(const DeviceQueue& queue, std::uint32_t track) {
    named_tracks_.insert(track);
    add_metadata(
        fmt::format(R"("name":"baton_device","args":{{{}}})", describe_device(*queue.device)));
    name_track(track, fmt::format("device {} {}queue {}{}", queue.device->number,
                                  queue.is_lane ? "chain " : "", queue.number,
                                  queue.device->is_simulated ? " (simulated)" : ""));
  }

  void name_track(std::uint32_t track, std::string_view name) {
    add_metadata(
        fmt::format(R"("name":"thread_name","tid":{},"args":{{"name":"{}"}})", track, name));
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
  std::set<std::uint32_t> named_tracks_;
  std::uint64_t next_flow_ = 0;
  std::uint64_t end_of_flows_ = 0;
  std::array<KnownSite, 1 << remembered_site_bits> sites_;
  std::array<char, buffer_bytes> text_;
};

const pid_t Profile::loading_process_ = getpid();

// A forked child writes each event at once, since such children mostly end with _exit.
Profile::Profile(bool is_forked_child)
    : process_(getpid()),
      file_(settings().profile_pattern, is_forked_child),
      writes_at_once_(is_forked_child) {}

void Profile::start() {
  const std::string& pattern = settings().profile_pattern;
  if (pattern.empty()) return;
  has_started_ = true;
  const Result<>& opened = made_once([] {
    auto* profile = new Profile(getpid() != loading_process_);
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
  writer.mark_complete();
}

// The file of an earlier run would otherwise pass for this one's.
void Profile::warn_if_expected() {
  const char* pattern = std::getenv("LIBOMPTARGET_PROFILE");
  if (pattern && *pattern)
    report(
        fmt::format("this process offloaded nothing, so it has written no profile to {}", pattern));
}

// The process is about to end: by a fatal error, by a signal, or after the program's destructors.
void Profile::finish() {
  Profile* profile = current();
  if (!profile && !has_started_ && getpid() == loading_process_) return warn_if_expected();
  // A signal may reach a child before it has a profile of its own.
  if (!profile || profile->process_ != getpid()) return;
  profile->writes_at_once_ = true;
  TraceFile::Writer writer(profile->file_);
  profile->flush(writer);
  writer.mark_complete();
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
