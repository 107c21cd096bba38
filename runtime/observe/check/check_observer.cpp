// Tells the checker what constructs and routines do: which storage stands for what, what is copied,
// and what each kernel is given.
#include "common/backend/device_rules.h"
#include "runtime/mapping/table_routines.h"
#include "runtime/observe/check/check.h"
#include "runtime/observe/check/copies.h"
#include "runtime/observe/check/cpu_queue.h"
#include "runtime/observe/check/faults.h"
#include "runtime/observe/check/host_pointers.h"
#include "runtime/observe/check/lock.h"
#include "runtime/observe/check/page_watch.h"
#include "runtime/observe/check/storage.h"

namespace baton::observe::check {
namespace {

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

bool runs_on_cpu(const Activity& activity) {
  return activity.device && activity.device->context.properties().runs_host_code;
}

// What a data construct has left of an entry that one of its items names.
struct EntryState {
  std::uintptr_t storage;
  std::uint32_t references;
  bool is_exposed;
};

// A data construct may have let go of its entries already, so each is looked up afresh.
std::vector<EntryState> look_up_entries(const Activity& activity) {
  std::vector<EntryState> states;
  for (const MapItem& item : activity.mapping->clauses().items)
    with_entry(activity.device->table, item.begin, item.size, [&](const Entry& entry) {
      states.push_back({number_of(entry.storage.address), entry.data_count + entry.hold_count,
                        item.has(abi::map::return_base)});
    });
  return states;
}

class CheckObserver final : public Observer {
 public:
  void began(const Activity& activity, const ConstructCall* call) override {
    call_ = call;
    const Lock lock;
    if (runs_on_cpu(activity)) catch_faults();
    find_own_place(activity);
  }

  void mapped(const Activity& activity) override {
    const bool changes_counts =
        call_->kind == ConstructKind::enter_data || call_->kind == ConstructKind::exit_data;
    const auto entries = changes_counts ? look_up_entries(activity) : std::vector<EntryState>();
    const Lock lock;
    if (activity.kernel) find_own_place(activity);
    name_new_storage(activity);
    if (activity.kernel) describe_kernel(activity);
    for (const EntryState& entry : entries) {
      const auto section = sections().live_around(entry.storage);
      if (!section) continue;
      section->references = entry.references;
      section->is_exposed |= entry.is_exposed;
      if (entry.is_exposed && section->running_kernels == 0) page_watch().open_all(*section);
    }
  }

  void starting(const Activity& activity, Operations operations) override {
    using enum Operation::Kind;
    const Lock lock;
    for (const Operation& operation : operations) {
      if (operation.kind != upload && operation.kind != download) continue;
      if (!fits(copy_of(activity, operation)) || (operation.peer && !fits(arrival_of(operation))))
        stop_program();
    }

    for (const Operation& operation : operations) {
      if (operation.kind == upload) note_upload(copy_of(activity, operation));
      if (operation.peer) note_upload(arrival_of(operation));
      if (operation.kind != launch) continue;
      if (runs_on_cpu(activity)) {
        expect_launch(kernel_);
      } else {
        kernels().begin(kernel_);
      }
    }
  }

  void done(const Activity& activity, Operations operations, const Job::Costs& /*costs*/) override {
    using enum Operation::Kind;
    const Lock lock;
    for (const Operation& operation : operations) {
      if (operation.kind == launch && !runs_on_cpu(activity)) kernels().end(kernel_);
      if (operation.kind == launch) kernel_.sections.clear();
      if (operation.kind == download) note_download(copy_of(activity, operation));
      if (operation.kind == allocate && !call_) name_allocation(activity, operation);
    }
  }

 private:
  void find_own_place(const Activity& activity) {
    current_place = place_ = findings().place_of(
        {.location = activity.location, .caller = activity.caller, .kernel = activity.kernel});
  }

  // The largest item that starts an entry names it. A struct's own item may have no name.
  void name_new_storage(const Activity& activity) {
    const Mapping& mapping = *activity.mapping;
    if (mapping.new_storage().empty()) return;
    std::map<std::uintptr_t, std::pair<std::size_t, const std::string*>> names;
    for (const MapItem& item : mapping.clauses().items) {
      const std::string* name = findings().name_of(item.name);
      auto& [size, best] = names[item.begin];
      if (!best || (!name->empty() && (best->empty() || item.size > size)))
        names[item.begin] = {item.size, name};
    }

    const std::size_t entry_count = mapping.new_storage().size() - mapping.private_storage().size();
    for (std::size_t i = 0; i < mapping.new_storage().size(); ++i) {
      const NewStorage::Piece& piece = mapping.new_storage()[i];
      const auto section = sections().live_around(number_of(piece.storage.address));
      if (!section) continue;
      const auto& original = piece.original;
      section->bytes = Range::at(piece.storage.address, original.size);
      section->subject = {names[original.begin].second, place_, activity.device->number,
                          original.size};
      if (i >= entry_count) {
        section->subject.name = name_of_private(mapping, i - entry_count);
        continue;
      }
      section->role = Section::Role::mapped;
      section->host = original.begin;
      page_watch().adopt(section);
    }
  }

  // After the private items comes the launch's own scratch.
  const std::string* name_of_private(const Mapping& mapping, std::size_t index) const {
    const auto& privates = mapping.clauses().privates;
    if (index >= privates.size() || !call_->arrays.names) return nullptr;
    return findings().name_of(call_->arrays.names[privates[index].position]);
  }

  // Pinned and shared memory has no section, and a GPU can reach it.
  void name_allocation(const Activity& activity, const Operation& allocation) {
    if (!allocation.storage) return;
    const Range range = Range::at(allocation.storage, allocation.size);
    const auto section = sections().live_around(range.begin);
    if (!section) return allow_for_kernels(range);
    section->role = Section::Role::allocated;
    section->bytes = range;
    section->is_exposed = true;
    section->subject = {findings().keep(fmt::format("{}({})", activity.name, range.size())), place_,
                        activity.device->number, range.size()};
    page_watch().adopt(section);
  }

  void describe_kernel(const Activity& activity) {
    const Mapping& mapping = *activity.mapping;
    const DeviceContext& context = activity.device->context;
    kernel_ = {place_, activity.device->number,
               prefers_zero_copy(context.info(), context.properties(), context.settings())};
    const auto add_section = [&](std::uintptr_t address) {
      auto section = sections().live_around(address);
      if (section) kernel_.sections.push_back(section);
      return section != nullptr;
    };
    for (const NewStorage::Piece& piece : mapping.private_storage())
      if (piece.original.begin != 0) add_section(number_of(piece.storage.address));

    std::vector<bool> is_unmapped(mapping.clauses().argument_count);
    for (const auto& [item, entry, is_new] : mapping.placements()) {
      if (entry) add_section(number_of(entry->storage.address));
      if (!entry && item->result != no_index) is_unmapped[item->result] = true;
    }

    // Only a forked child writes to the slots.
    const auto slots = const_cast<Mapping&>(mapping).arguments();
    const abi::MapArrays& arrays = call_->arrays;
    for (std::size_t i = 0, argument = 0; i < arrays.count && argument < slots.size(); ++i) {
      if (!(arrays.types[i] & abi::map::kernel_argument)) continue;
      if ((is_unmapped[argument] || (arrays.types[i] & abi::map::literal)) &&
          !add_section(slots[argument]))
        kernel_.arguments.push_back({&slots[argument],
                                     findings().name_of(arrays.names ? arrays.names[i] : nullptr),
                                     is_unmapped[argument]});
      ++argument;
    }
  }

  CheckedCopy copy_of(const Activity& activity, const Operation& operation) const {
    CheckedCopy copy = {place_,
                        Range::at(operation.storage, operation.size),
                        operation.peer ? 0 : number_of(operation.host),
                        {.device = operation.device->number, .size = operation.size}};
    if (!activity.mapping || sections().around(copy.device.begin)) return copy;
    for (const MapItem& item : activity.mapping->clauses().items)
      if (item.begin == copy.host) copy.subject.name = findings().name_of(item.name);
    return copy;
  }

  // The other half of a copy between devices.
  CheckedCopy arrival_of(const Operation& operation) const {
    return {place_,
            Range::at(operation.host, operation.size),
            0,
            {.device = operation.peer->number, .size = operation.size}};
  }

  const ConstructCall* call_ = nullptr;  // Null in a routine.
  const Place* place_ = nullptr;
  Kernel kernel_;
};

}  // namespace

std::unique_ptr<Observer> make_observer() { return std::make_unique<CheckObserver>(); }

}  // namespace baton::observe::check
