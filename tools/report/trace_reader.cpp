// Makes a Trace of a file's JSON. Members may come in any order, since a tool may have rewritten
// the file, and those that are not known are passed over.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "tools/report/device_use.h"
#include "tools/report/event_sorter.h"
#include "tools/report/json_stream.h"
#include "tools/report/member_values.h"

namespace baton::tools {
namespace {

using Phase = Trace::Phase;
using LaneKind = Trace::Lane::Kind;

constexpr std::int64_t newest_version = 2;

Trace::Item read_item(MemberValues& values, const Member& object) {
  Trace::Item item;
  values.for_members_of(object, [&](const Member& member) {
    if (member.key == "name") item.name = values.text(member);
    if (member.key == "size") item.size = values.integer(member);
    if (member.key == "new") item.is_new = values.truth(member);
    if (member.key == "to") item.is_uploaded = values.truth(member);
    if (member.key == "from") item.is_downloaded = values.truth(member);
    if (member.key == "implicit") item.is_implicit = values.truth(member);
  });
  return item;
}

KernelFacts read_kernel(MemberValues& values, const Member& object) {
  KernelFacts kernel;
  values.for_members_of(object, [&](const Member& member) {
    if (member.key == "name") kernel.name = values.text(member);
    if (member.key == "registers") kernel.registers = values.integer(member);
    if (member.key == "scalar_registers") kernel.scalar_registers = values.integer(member);
    if (member.key == "scratch") kernel.scratch = values.integer(member);
    if (member.key == "shared") kernel.shared = values.integer(member);
  });
  return kernel;
}

// What an `X` event says.
struct EventRecord {
  Trace::Event event = {.start = -1, .duration = -1, .is_last_of_call = true};
  std::int64_t site_id = -1;
  std::int32_t tid = 0;
  std::int32_t device = -1;
  std::int32_t queue = 0;
  std::int32_t left_by_thread = 0;
  bool is_chain = false;
  bool is_of_unknown_category = false;
  Totals totals;
  LaunchShapes shapes;

  // Flattened, since the linker may otherwise take the comparison of keys from an unoptimised file.
  [[gnu::flatten]] void read(MemberValues& values, JsonObject object) {
    for (const auto [key, value] : object) {
      const Member member = {key, value};
      if (key == "ts") event.start = values.nanoseconds(member);
      if (key == "dur") event.duration = values.nanoseconds(member);
      if (key == "tid") tid = values.small_integer(member);
      if (key == "cat") read_category(values.text(member));
      if (key == "bind_id") event.call = values.integer(member) % UINT32_MAX + 1;
      if (key == "flow_out") event.is_last_of_call = !values.truth(member);
      if (key == "args")
        values.for_members_of(member, [&](const Member& each) { read_argument(values, each); });
    }
  }

  void read_category(std::string_view name) {
    if (name == "upload") event.phase = Phase::upload;
    if (name == "kernel") event.phase = Phase::kernel;
    if (name == "download") event.phase = Phase::download;
    is_of_unknown_category = event.phase == Phase::call && !name.empty();
  }

  void read_argument(MemberValues& values, const Member& member) {
    const std::string_view key = member.key;
    if (key == "site") site_id = values.integer(member);
    if (key == "device") device = values.small_integer(member, -1);
    if (key == "queue") queue = values.small_integer(member);
    if (key == "chain") is_chain = values.truth(member);
    if (key == "thread") left_by_thread = values.small_integer(member);
    if (key == "waits") totals.waits = values.integer(member);
    if (key == "to") totals.bytes_to = values.integer(member);
    if (key == "from") totals.bytes_from = values.integer(member);
    if (key == "staged") totals.bytes_staged = values.integer(member);
    if (key == "allocs") totals.allocations = values.integer(member);
    if (key == "untimed") totals.untimed = values.integer(member);
    if (key == "bytes") totals.bytes_timed = values.integer(member);
    if (key == "teams") shapes.teams.add(values.integer(member));
    if (key == "threads") shapes.threads.add(values.integer(member));
    if (key == "dynamic_shared") shapes.dynamic_shared.add(values.integer(member));
  }

  Trace::Lane lane() const {
    if (event.phase != Phase::call)
      return {is_chain ? LaneKind::chain_queue : LaneKind::queue, device, queue};
    if (left_by_thread != 0) return {LaneKind::background, device, tid};
    return {LaneKind::thread, -1, tid};
  }
};

class TraceReader {
 public:
  TraceReader(const ByteSource& source, std::size_t kept_events)
      : json_(source), kept_events_(kept_events) {}

  Result<Trace> read() {
    BATON_TRY(read_root());
    BATON_TRY(check_whole());
    BATON_TRY(follow_devices());
    keep_only_longest();
    trace_.thread_count = threads_.size();
    return std::move(trace_);
  }

 private:
  using Fault = JsonStream::Fault;

  // Before the header it is not known whether damage means anything: the file may be another's.
  bool is_worth_reading() const {
    return json_.fault() == Fault::none &&
           (!has_header_ || (is_baton_trace_ && version_ <= newest_version && damage_.empty()));
  }

  Result<> read_root() {
    if (json_.accept('[') || !json_.expect('{') || json_.accept('}')) return {};
    do {
      std::string_view text;
      const std::optional<JsonValue> name = json_.take_value();
      if (name && name->get(text) != simdjson::SUCCESS) note_damage("a key is not a string");
      const std::string key(text);
      json_.expect(':');
      if (key == "traceEvents" && json_.accept('[')) {
        BATON_TRY(read_records());
      } else if (const std::optional<JsonValue> value = json_.take_value()) {
        if (key == "otherData") read_header({key, *value});
        if (key == "complete") trace_.is_cut_short = !MemberValues().truth({key, *value});
      }
      if (!is_worth_reading()) return {};
    } while (json_.accept(','));
    if (json_.expect('}')) json_.expect_end();
    return {};
  }

  void read_header(const Member& header) {
    MemberValues values;
    values.for_members_of(header, [&](const Member& member) {
      if (member.key == "format") is_baton_trace_ = values.text(member) == "baton-trace";
      if (member.key == "version") version_ = values.integer(member);
      if (member.key == "program") trace_.program = values.text(member);
      if (member.key == "host") trace_.host = values.text(member);
      if (member.key == "pid") trace_.process = values.integer(member);
      if (member.key == "rank") trace_.rank = values.integer(member);
      if (member.key == "start_unix_us") trace_.start_unix_us = values.integer(member);
    });
    has_header_ = true;
    if (!values.bad_key.empty())
      note_damage(fmt::format("its header has an impossible \"{}\"", values.bad_key));
  }

  Result<> read_records() {
    has_events_ = true;
    if (json_.accept(']')) return {};
    do {
      if (const auto run = json_.take_run_of_elements())
        for (const JsonValue record : *run) BATON_TRY(read_record(record));
      if (const auto record = json_.take_value()) BATON_TRY(read_record(*record));
      if (!is_worth_reading()) return {};
    } while (json_.accept(','));
    json_.expect(']');
    return {};
  }

  Result<> read_record(JsonValue record) {
    ++record_count_;
    JsonObject object;
    std::string_view phase, name;
    MemberValues values;
    bool is_complete = true;
    if (record.get(object) != simdjson::SUCCESS || object["ph"].get(phase) != simdjson::SUCCESS) {
      is_complete = false;
    } else if (phase == "X") {
      is_complete = BATON_TRY(read_event(values, object));
    } else if (JsonValue arguments; object["name"].get(name) == simdjson::SUCCESS &&
                                    (name == "baton_site" || name == "baton_device")) {
      is_complete = object["args"].get(arguments) == simdjson::SUCCESS &&
                    (name == "baton_site" ? read_site(values, {"args", arguments})
                                          : read_device(values, {"args", arguments}));
    }
    if (!values.bad_key.empty())
      note_damage(fmt::format("event {} has an impossible \"{}\"", record_count_, values.bad_key));
    if (!is_complete)
      note_damage(fmt::format("event {} lacks a member that it must have", record_count_));
    return {};
  }

  // These three return whether the record had all that it must.
  Result<bool> read_event(MemberValues& values, JsonObject object) {
    EventRecord record;
    record.read(values, object);
    if (record.is_of_unknown_category) {
      ++trace_.unknown_events;
      values.bad_key = {};
      return true;
    }
    Trace::Event& event = record.event;
    if (event.start < 0 || event.duration < 0 || record.site_id < 0) return false;
    Totals& own = record.totals;
    if (event.phase == Phase::call) {
      own.calls = 1;
      own.nanoseconds = event.duration;
      threads_.insert(record.left_by_thread != 0 ? record.left_by_thread : record.tid);
    } else if (record.device < 0) {
      return false;
    } else if (event.phase == Phase::kernel) {
      own.kernels = 1;
      own.kernel_time = event.duration;
      if (record.shapes.dynamic_shared.empty()) record.shapes.dynamic_shared.add(0);
    } else {
      own.copy_time = event.duration;
    }
    if (event.phase != Phase::call) {
      own.device_events = 1;
      trace_.devices[record.device].is_timed = true;
    }

    event.site = site_index(record.site_id);
    event.lane = lane_index(record.lane());
    trace_.sites[event.site].totals += own;
    trace_.sites[event.site].shapes += record.shapes;
    ++trace_.event_count;
    if (kept_events_ > 0) keep(event);
    if (!has_header_ || version_ > 1) BATON_TRY(sorter_.add(event));
    return true;
  }

  bool read_site(MemberValues& values, const Member& arguments) {
    Trace::SiteFacts facts;
    std::int64_t id = -1;
    values.for_members_of(arguments, [&](const Member& member) {
      if (member.key == "id") id = values.integer(member);
      if (member.key == "device") facts.device = values.small_integer(member, -1);
      if (member.key == "kind") facts.place.kind = values.text(member);
      if (member.key == "file") facts.place.file = values.text(member);
      if (member.key == "function") facts.place.function = values.text(member);
      if (member.key == "line") facts.place.line = values.integer(member);
      if (member.key == "address") facts.place.address = values.text(member);
      if (member.key == "link") facts.link = values.text(member);
      if (member.key == "reason") facts.reason = values.text(member);
      if (member.key == "kernel") facts.kernel = read_kernel(values, member);
      if (member.key == "items")
        if (const auto items = values.as<simdjson::dom::array>(member))
          for (const JsonValue item : *items)
            facts.items.push_back(read_item(values, {member.key, item}));
    });
    if (id < 0 || facts.place.kind.empty()) return false;

    // The writer defines a site again in each of its buffers, and whenever it has forgotten it.
    const auto same = sites_by_facts_.find(facts);
    if (same != sites_by_facts_.end() && site_indices_.emplace(id, same->second).second)
      return true;
    Trace::SiteFacts& site = trace_.sites[site_index(id)];
    if (!site.place.kind.empty()) note_damage(fmt::format("it defines site {} twice", id));
    site = facts;
    sites_by_facts_.emplace(std::move(facts), site_index(id));
    return true;
  }

  bool read_device(MemberValues& values, const Member& arguments) {
    std::int32_t number = -1;
    values.for_members_of(arguments, [&](const Member& member) {
      if (member.key == "device") number = values.small_integer(member);
    });
    if (number < 0) return false;
    Trace::Device& device = trace_.devices[number];
    values.for_members_of(arguments, [&](const Member& member) {
      if (member.key == "name") device.name = values.text(member);
      if (member.key == "vendor") device.vendor = values.text(member);
      if (member.key == "simulated") device.is_simulated = values.truth(member);
    });
    return true;
  }

  std::uint32_t site_index(std::int64_t id) {
    const auto [found, is_new] = site_indices_.try_emplace(id, trace_.sites.size());
    if (is_new) trace_.sites.emplace_back();
    return found->second;
  }

  std::uint32_t lane_index(const Trace::Lane& lane) {
    const auto [found, is_new] = lane_indices_.try_emplace(lane, trace_.lanes.size());
    if (is_new) trace_.lanes.push_back(lane);
    return found->second;
  }

  void keep(const Trace::Event& event) {
    if (event.duration < shortest_kept_) return;
    trace_.longest_events.push_back(event);
    if (trace_.longest_events.size() > kept_events_ + kept_events_ / 4) keep_only_longest();
  }

  void keep_only_longest() {
    std::vector<Trace::Event>& events = trace_.longest_events;
    if (events.size() <= kept_events_) return;
    const auto first_dropped = events.begin() + static_cast<std::ptrdiff_t>(kept_events_);
    std::ranges::nth_element(events, first_dropped, std::greater<>(), &Trace::Event::duration);
    shortest_kept_ = first_dropped->duration + 1;
    events.resize(kept_events_);
  }

  void note_damage(const std::string& what) {
    if (damage_.empty()) damage_ = what;
  }

  Result<> check_whole() {
    const Fault fault = json_.fault();
    if (is_baton_trace_ && version_ > newest_version)
      return fail("has format version {}, and this baton reads up to {}: use a newer one", version_,
                  newest_version);
    if (fault == Fault::empty) return fail("is empty");
    if (fault == Fault::unreadable) return fail("{}", json_.explanation());
    if (fault == Fault::not_json)
      return fail("{}: {}", is_baton_trace_ ? "is damaged" : "is not a Baton trace",
                  json_.explanation());
    if (fault == Fault::ended_early && !has_header_)
      return fail("is cut short before the end of its header, or is not a Baton trace");
    if (!is_baton_trace_)
      return fail(
          "is JSON, but not a Baton trace: run the program on Baton, with "
          "LIBOMPTARGET_PROFILE set");
    trace_.is_cut_short |= fault == Fault::ended_early;
    if (version_ < 1) note_damage("it has no format version");
    if (!has_events_ && fault == Fault::none) note_damage("it has no traceEvents");
    for (const auto& [id, index] : site_indices_)
      if (trace_.sites[index].place.kind.empty())
        note_damage(fmt::format("its events refer to site {}, which it does not define", id));
    if (!damage_.empty()) return fail("is damaged: {}", damage_);
    return {};
  }

  Result<> follow_devices() {
    std::map<std::int32_t, DeviceUse> uses;
    for (auto& [number, device] : trace_.devices)
      if (device.is_timed) uses.try_emplace(number, device, trace_.sites);
    if (uses.empty()) return {};

    BATON_TRY(sorter_.visit_in_order([&](const Trace::Event& event) {
      const Trace::Lane& lane = trace_.lanes[event.lane];
      const auto use =
          uses.find(event.phase == Phase::call ? trace_.sites[event.site].device : lane.device);
      if (use != uses.end()) use->second.add(event, lane.kind == LaneKind::background);
    }));
    for (auto& [number, use] : uses) use.finish();

    // A copy between two devices leaves one of them idle while the other works for it.
    for (Trace::Site& site : trace_.sites) {
      Totals& totals = site.totals;
      std::uint64_t rest = totals.nanoseconds;
      for (const auto part : {totals.kernel_time, totals.copy_time}) rest -= std::min(rest, part);
      totals.overhead = site.device < 0 ? rest : std::min(totals.overhead, rest);
    }
    return {};
  }

  JsonStream json_;
  std::size_t kept_events_;
  std::int64_t shortest_kept_ = 0;
  Trace trace_;
  EventSorter sorter_;
  std::unordered_map<std::int64_t, std::uint32_t> site_indices_;
  std::map<Trace::SiteFacts, std::uint32_t> sites_by_facts_;
  std::map<Trace::Lane, std::uint32_t> lane_indices_;
  std::unordered_set<std::int32_t> threads_;
  std::uint64_t record_count_ = 0;
  bool is_baton_trace_ = false;
  bool has_header_ = false;
  bool has_events_ = false;
  std::int64_t version_ = 0;
  std::string damage_;
};

}  // namespace

Result<Trace> read_trace(const ByteSource& source, std::size_t kept_events) {
  return TraceReader(source, kept_events).read();
}

Result<Trace> parse_trace(std::string_view bytes, std::size_t kept_events) {
  return read_trace(
      [&](std::span<char> room) -> Result<std::size_t> {
        const std::size_t count = bytes.copy(room.data(), room.size());
        bytes.remove_prefix(count);
        return count;
      },
      kept_events);
}

}  // namespace baton::tools
