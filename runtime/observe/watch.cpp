// Follows a construct, for the profile and for those who are told of each step.
#include <algorithm>

#include "runtime/devices/target_device.h"
#include "runtime/observe/info.h"
#include "runtime/observe/ompt.h"
#include "runtime/observe/profile.h"

namespace baton::observe {
namespace {

// A mapper may bring millions. The event's totals still count them all.
constexpr std::size_t max_items_in_profile = 64;

std::size_t total_bytes(std::span<const Transfer> transfers) {
  std::size_t bytes = 0;
  for (const Transfer& transfer : transfers) bytes += transfer.size;
  return bytes;
}

bool overlaps_any(const MapItem& item, std::span<const Transfer> transfers) {
  return std::ranges::any_of(transfers, [&](const Transfer& transfer) {
    const auto host = reinterpret_cast<std::uintptr_t>(transfer.host);
    return host < item.begin + item.size && item.begin < host + transfer.size;
  });
}

class Watch final : public ConstructObserver {
 public:
  explicit Watch(Construct& construct) : construct_(construct), device_(construct.device()) {}

  bool begin(const ConstructCall& call) {
    constexpr std::array kinds = {"target", "enter data", "exit data", "update"};
    kind_ = call.kind;
    site_ = {kinds[static_cast<std::size_t>(kind_)], static_cast<std::int32_t>(device_.number()),
             call.location, call.caller};
    tells_steps_ = ompt::is_connected() || info::bits() != 0;
    if (tells_steps_) {
      info::print_arguments(device_, call);
      scope_ = ompt::Scope(call.caller);
      scope_.begin_construct(kind_, call.is_nowait, device_.number(), call.teams);
    }
    is_profiled_ = Profile::current() != nullptr;
    if (is_profiled_) event_ = {now(), {construct_.queue_number()}};
    return !tells_steps_;
  }

  bool tells_steps() const override { return tells_steps_; }

  void mapped(const KernelPlan* kernel) override {
    site_.kernel = kernel;
    if (is_profiled_) note_mapping();
    if (tells_steps_) {
      tell_mapping();
      tell_batch(construct_.job());
    }
  }

  void parking() override { event_.facts.left_by_thread = Profile::thread_id(); }

  void job_refilled() override {
    const Job& job = construct_.job();
    event_.facts.bytes_to += total_bytes(job.uploads);
    event_.facts.bytes_from += total_bytes(job.downloads);
    if (tells_steps_) tell_batch(job);
  }

  void job_done() override {
    event_.facts.costs += construct_.job().costs();
    if (!tells_steps_) return;
    scope_.end_batch(batch_);
    for (const void* storage : std::exchange(private_storage_, {})) tell_release(storage);
  }

  void erasing(const Entry& entry) override {
    if (!tells_steps_) return;
    info::print_removal(device_, entry);
    if (entry.chunk) tell_release(entry.device);
  }

  void retired() override {
    if (is_profiled_) Profile::current()->record(site_, noted_->items, event_);
    if (!tells_steps_) return;
    info::print_table(device_, site_.location);
    scope_.end_construct();
  }

  void failing() override { info::print_table(device_, site_.location); }

 private:
  // What the profile says of a run's mapping.
  struct Notes {
    std::uint64_t plan_serial = 0;
    std::size_t allocations = 0;
    std::size_t bytes_to = 0;
    std::size_t bytes_from = 0;
    std::vector<SiteItem> items;
  };

  void note_mapping() {
    // Loading an image is an event of its own, and no cost of the line that happened to be first.
    event_.start = std::max(event_.start, Profile::end_of_setup());
    if (const MappingPlan* plan = construct_.mapping().plan()) {
      noted_ = &notes_by_plan_[plan->serial() % notes_by_plan_.size()];
      if (std::exchange(noted_->plan_serial, plan->serial()) != plan->serial())
        take_notes(plan->transfers().uploads, plan->transfers().downloads);
    } else {
      noted_ = &notes_without_plan_;
      take_notes(construct_.job().uploads, construct_.job().downloads);
    }
    event_.facts.allocations = noted_->allocations;
    event_.facts.bytes_to = noted_->bytes_to;
    event_.facts.bytes_from = noted_->bytes_from;
  }

  void take_notes(std::span<const Transfer> uploads, std::span<const Transfer> downloads) {
    const Mapping& mapping = construct_.mapping();
    noted_->allocations = mapping.new_entries().size() + mapping.clauses().privates.size();
    noted_->bytes_to = total_bytes(uploads);
    noted_->bytes_from = total_bytes(downloads);
    std::vector<SiteItem>& items = noted_->items;
    items.clear();
    for (const MapItem& item : mapping.clauses().items) {
      if (item.role != MapItem::Role::map || item.size == 0) continue;
      const std::uint8_t flags = what_happens_to(item);
      if (flags == 0) continue;
      const std::uint8_t implicit = item.has(abi::map::implicit) ? SiteItem::implicit : 0;
      items.push_back({item.name, item.size, static_cast<std::uint8_t>(flags | implicit)});
      if (items.size() == max_items_in_profile) break;
    }
  }

  std::uint8_t what_happens_to(const MapItem& item) const {
    namespace map = abi::map;
    if (kind_ == ConstructKind::exit_data) {
      // The search is bounded, since most of a long list may copy nothing.
      const std::span downloads(construct_.job().downloads);
      const auto searched = downloads.first(std::min(downloads.size(), max_items_in_profile));
      return item.has(map::from) && overlaps_any(item, searched) ? SiteItem::downloaded : 0;
    }
    // A region's new storage may be only reserved, and then its items have no entry.
    const bool is_new = item.is_new || (kind_ == ConstructKind::region && !item.entry &&
                                        (!device_.is_unified() || item.has(map::close)));
    if (!is_new && !(item.entry && (kind_ == ConstructKind::update || item.has(map::always))))
      return 0;
    return (is_new ? SiteItem::is_new : 0) | (item.has(map::to) ? SiteItem::uploaded : 0) |
           (item.has(map::from) && kind_ != ConstructKind::enter_data ? SiteItem::downloaded : 0);
  }

  [[gnu::noinline]] void tell_mapping() {
    // Locking turns reserved storage into entries, whose erasure is then seen like any other.
    {
      const MappingTable::Locked table(device_.table());
    }
    info::print_mappings(construct_);
    const Mapping& mapping = construct_.mapping();
    for (const NewEntry& fields : mapping.new_entries())
      tell_allocation(fields.begin, fields.storage.address, fields.end - fields.begin);
    for (std::size_t i = 0; i < mapping.clauses().privates.size(); ++i) {
      const PrivateItem& item = mapping.clauses().privates[i];
      private_storage_.push_back(mapping.private_address(i));
      tell_allocation(item.begin, private_storage_.back(), item.size);
    }
  }

  [[gnu::noinline]] void tell_batch(const Job& job) {
    using enum Operation::Kind;
    batch_.clear();
    for (const Transfer& copy : job.uploads)
      if (copy.host != construct_.environment_header())
        batch_.push_back({upload, &device_, copy.host, copy.device, copy.size});
    if (job.launch.kernel) batch_.push_back({launch, &device_});
    for (const Transfer& copy : job.downloads)
      batch_.push_back({download, &device_, copy.host, copy.device, copy.size});
    info::print_batch(batch_, construct_.mapping().clauses().items, site_.kernel, &job.launch);
    scope_.begin_batch(batch_);
  }

  void tell_allocation(std::uintptr_t host, const void* storage, std::size_t size) {
    scope_.report(
        {Operation::Kind::allocate, &device_, reinterpret_cast<void*>(host), storage, size});
  }

  void tell_release(const void* storage) {
    scope_.report({Operation::Kind::release, &device_, nullptr, storage});
  }

  Construct& construct_;
  TargetDevice& device_;
  ConstructKind kind_ = ConstructKind::region;
  bool is_profiled_ = false;
  bool tells_steps_ = false;  // To LIBOMPTARGET_INFO or an OMPT tool.

  Site site_;
  Event event_;
  Notes* noted_ = nullptr;
  Notes notes_without_plan_;
  std::array<Notes, 64> notes_by_plan_;

  ompt::Scope scope_;
  std::vector<Operation> batch_;
  std::vector<const void*> private_storage_;
};

}  // namespace

bool watch(Construct& construct, const ConstructCall& call) {
  std::unique_ptr<ConstructObserver>& kept = construct.kept_observer();
  if (!kept) kept = std::make_unique<Watch>(construct);
  construct.observer = kept.get();
  return static_cast<Watch&>(*kept).begin(call);
}

}  // namespace baton::observe
