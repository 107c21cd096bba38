// Turns each activity into one event of the profile, and what devices did for it into more.
#include <algorithm>

#include "common/base/reused_list.h"
#include "runtime/observe/observers.h"
#include "runtime/observe/profile.h"

namespace baton::observe {
namespace {

// A mapper may bring millions. The event's totals still count them all.
constexpr std::size_t max_items_in_profile = 64;

// An exit's copies depend on counts that have moved by now, so its downloads have to tell.
bool is_downloaded(const MapItem& item, Operations operations) {
  const auto searched = operations.first(std::min(operations.size(), max_items_in_profile));
  return item.has(abi::map::from) && std::ranges::any_of(searched, [&](const Operation& copy) {
           const auto host = reinterpret_cast<std::uintptr_t>(copy.host);
           return host < item.begin + item.size && item.begin < host + copy.size;
         });
}

std::uint8_t what_happens_to(const Placement& placement, ConstructKind kind,
                             Operations operations) {
  const MapItem& item = *placement.item;
  if (kind == ConstructKind::exit_data)
    return is_downloaded(item, operations) ? SiteItem::downloaded : 0;
  if (!placement.is_new && kind != ConstructKind::update && !item.has(abi::map::always)) return 0;
  const bool downloads = placement.asks_for(abi::map::from) && kind != ConstructKind::enter_data;
  return (placement.is_new ? SiteItem::is_new : 0) |
         (placement.asks_for(abi::map::to) ? SiteItem::uploaded : 0) |
         (downloads ? SiteItem::downloaded : 0);
}

class ProfileObserver final : public Observer {
 public:
  void device_opened(const ObservedDevice& device, Time start) override {
    Profile::current()->record_setup({"open device", number_of(&device)}, start);
  }

  void image_loaded(const ObservedDevice& device, const Library& /*library*/, Image /*code*/,
                    Time start) override {
    Profile::current()->record_setup({"load image", number_of(&device)}, start);
  }

  void began(const Activity& /*activity*/, const ConstructCall* call) override {
    event_ = {now()};
    is_link_ = call && call->link.is_link;
    lateness_ = call ? call->link.lateness : nullptr;
  }

  // Loading an image is an event of its own, and no cost of the line that happened to be first.
  void mapped(const Activity& activity) override {
    event_.start = std::max(event_.start, Profile::end_of_setup());
    list_items(*activity.mapping, {});
  }

  void starting(const Activity& activity, Operations operations) override {
    if (activity.mapping && activity.mapping->clauses().kind == ConstructKind::exit_data &&
        operations[0].kind == Operation::Kind::download)
      list_items(*activity.mapping, operations);
  }

  bool wants_device_times() const override { return true; }

  void device_worked(const Activity& activity, const DeviceWork& work) override {
    for (const TimedPhase& phase : work.phases) {
      if (!phase.time) {
        ++event_.facts.untimed_phases;
        continue;
      }
      const bool has_grid = phase.kind == TimedPhase::Kind::kernel &&
                            !work.device.context.properties().runs_host_code;
      device_events_.push_back({{&work.device, work.queue_number, work.is_in_lane},
                                phase.kind,
                                *phase.time,
                                phase.bytes,
                                has_grid ? activity.launch : nullptr});
    }
  }

  void parking() override { event_.facts.left_by_thread = Profile::thread_id(); }

  void done(const Activity& /*activity*/, Operations operations, const Job::Costs& costs) override {
    using enum Operation::Kind;
    EventFacts& facts = event_.facts;
    facts.costs += costs;
    for (const Operation& operation : operations) {
      if (operation.kind == allocate && operation.storage) ++facts.allocations;
      if (operation.kind == upload || operation.peer) facts.bytes_to += operation.size;
      if (operation.kind == download) facts.bytes_from += operation.size;
    }
  }

  void ended(const Activity& activity) override {
    event_.facts.queue = activity.queue_number;
    event_.on_devices = device_events_;
    Profile::current()->record(
        {activity.name, number_of(activity.device), activity.location, activity.caller,
         activity.kernel, is_link_, lateness_, activity.device},
        items_, event_);
    items_.clear();
    device_events_.clear();
  }

 private:
  static std::int32_t number_of(const ObservedDevice* device) {
    return device ? static_cast<std::int32_t>(device->number) : -1;
  }

  void list_items(const Mapping& mapping, Operations operations) {
    const MapItem* previous = nullptr;
    for (const Placement& placement : mapping.placements()) {
      const MapItem& item = *placement.item;
      if (std::exchange(previous, &item) == &item || item.role != MapItem::Role::map) continue;
      const std::uint8_t flags = what_happens_to(placement, mapping.clauses().kind, operations);
      if (flags == 0 || item.size == 0) continue;
      const std::uint8_t implicit = item.has(abi::map::implicit) ? SiteItem::implicit : 0;
      items_.push_back({item.name, item.size, static_cast<std::uint8_t>(flags | implicit)});
      if (items_.size() == max_items_in_profile) break;
    }
  }

  Event event_;
  bool is_link_ = false;
  Lateness lateness_ = nullptr;
  ReusedList<SiteItem> items_;
  ReusedList<DeviceEvent> device_events_;
};

}  // namespace

std::unique_ptr<Observer> make_profile_observer() { return std::make_unique<ProfileObserver>(); }

}  // namespace baton::observe
