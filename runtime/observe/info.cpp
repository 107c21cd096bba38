// The lines that LIBOMPTARGET_INFO asks for.
#include <algorithm>

#include "common/base/report.h"
#include "runtime/mapping/table_routines.h"
#include "runtime/observe/observers.h"
#include "runtime/program/source_text.h"

namespace baton::observe {
namespace {

// LLVM's numbering. The lines keep its field names too, which users' scripts search for.
enum Topic : std::uint32_t {
  arguments = 0x1,
  existing_mappings = 0x2,
  tables = 0x4,
  changed_mappings = 0x8,
  launches = 0x10,
  transfers = 0x20,
  absent_mappings = 0x40,
};

constexpr std::int64_t not_overridden = -1;
constinit std::atomic<std::int64_t> overriding_bits = not_overridden;

template <class... Values>
void print(const ObservedDevice& device, fmt::format_string<Values...> text, Values&&... values) {
  report(fmt::format("device {} info: {}", device.number,
                     fmt::vformat(text, fmt::make_format_args(values...))));
}

std::string or_unknown(const std::string& text) { return text.empty() ? "unknown" : text; }

std::string name_of(const char* record) { return or_unknown(mapped_expression(record)); }

const char* clause_of(std::uint64_t type) {
  namespace map = abi::map;
  if (type & map::attach) return "attach";
  if (type & map::literal) return "firstprivate";
  if (type & map::is_private) return type & map::to ? "firstprivate" : "private";
  if (type & map::to) return type & map::from ? "tofrom" : "to";
  if (type & map::from) return "from";
  return type & map::remove ? "delete" : "alloc";
}

std::string describe(const Entry& entry) {
  const std::uint64_t count = entry.data_count + entry.region_count;
  return fmt::format(
      "HstPtrBegin={:#018x}, TgtPtrBegin={:#018x}, Size={}, DynRefCount={}, HoldRefCount={}, "
      "Name={}",
      entry.begin, reinterpret_cast<std::uintptr_t>(entry.storage.address), entry.size(),
      entry.is_permanent() ? "INF" : std::to_string(count), entry.hold_count, name_of(entry.name));
}

const char* name_of_mode(ExecutionMode mode) {
  if (mode == ExecutionMode::bare) return "bare";
  if (mode == ExecutionMode::generic) return "Generic";
  return mode == ExecutionMode::generic_as_spmd ? "Generic-SPMD" : "SPMD";
}

void print_launch(const ObservedDevice& device, const KernelPlan& kernel, const Launch& launch) {
  if (device.context.properties().runs_host_code)
    return print(device, "Launching kernel {} on the CPU", kernel.name);
  const auto product = [](const std::array<std::uint32_t, 3>& axes) {
    return std::uint64_t{axes[0]} * axes[1] * axes[2];
  };
  print(device, "Launching kernel {} with {} blocks and {} threads in {} mode", kernel.name,
        product(launch.groups), product(launch.group_size), name_of_mode(kernel.traits.mode));
}

void print_copy(const Operation& copy, const Mapping* mapping) {
  const auto host = reinterpret_cast<std::uintptr_t>(copy.host);
  const auto items = mapping ? std::span(mapping->clauses().items) : std::span<const MapItem>();
  const auto item = std::ranges::find_if(
      items, [&](const MapItem& each) { return host - each.begin < each.size; });
  const char* route = copy.kind == Operation::Kind::upload ? "host to device"
                      : copy.peer                          ? "device to device"
                                                           : "device to host";
  print(*copy.device, "Copying data from {}, {}Ptr={:#018x}, TgtPtr={:#018x}, Size={}, Name={}",
        route, copy.peer ? "Dst" : "Hst", host, reinterpret_cast<std::uintptr_t>(copy.storage),
        copy.size, name_of(item == items.end() ? nullptr : item->name));
}

void print_arguments(const ObservedDevice& device, const ConstructCall& call) {
  if (!(info_bits() & arguments)) return;
  constexpr std::array actions = {"Entering OpenMP kernel", "Entering OpenMP data region",
                                  "Exiting OpenMP data region", "Updating OpenMP data"};
  const abi::MapArrays& arrays = call.arrays;
  print(device, "{} at {} with {} arguments:", actions[static_cast<std::size_t>(call.kind)],
        or_unknown(source_line(call.location)), arrays.count);
  for (std::size_t i = 0; i < arrays.count; ++i) {
    const std::uint64_t type = arrays.types[i];
    const bool is_pointer = arrays.sizes[i] == 0 && !(type & abi::map::literal);
    print(device, "{}({})[{}]{}", is_pointer ? "use_address" : clause_of(type),
          name_of(arrays.names ? arrays.names[i] : nullptr), arrays.sizes[i],
          type & abi::map::implicit ? " (implicit)" : "");
  }
}

// An item's entry may go as soon as the construct has let go of it, so each is looked up afresh.
void print_mappings(const ObservedDevice& device, const Mapping& mapping) {
  const std::uint32_t wanted = info_bits();
  const auto describe_at = [&](std::uintptr_t address, std::size_t size) {
    std::string text;
    with_entry(device.table, address, size, [&](const Entry& entry) { text = describe(entry); });
    return text;
  };
  const auto for_entries = mapping.new_storage().size() - mapping.private_storage().size();
  if (wanted & changed_mappings)
    for (const NewStorage::Piece& piece : mapping.new_storage().first(for_entries))
      print(device, "Creating new map entry with {}", describe_at(piece.original.begin, 0));
  for (const auto& [item, entry, is_new] : mapping.placements()) {
    if (!entry && (wanted & absent_mappings))
      print(device, "No mapping for HstPtrBegin={:#018x}, Size={}, Name={}", item->begin,
            item->size, name_of(item->name));
    if (entry && !is_new && (wanted & existing_mappings))
      if (const std::string text = describe_at(item->begin, item->size); !text.empty())
        print(device, "Mapping exists with {}", text);
  }
}

void print_table(const Activity& activity) {
  if (!activity.mapping || !(info_bits() & tables)) return;
  std::string rows;
  for_each_entry(activity.device->table,
                 [&](const Entry& entry) { rows += "\n  " + describe(entry); });
  print(*activity.device, "Mappings after the construct at {}:{}",
        or_unknown(source_line(activity.location)), rows.empty() ? " none" : rows);
}

class InfoObserver final : public Observer {
 public:
  void began(const Activity& activity, const ConstructCall* call) override {
    if (call && !call->link.is_retry) print_arguments(*activity.device, *call);
  }

  void mapped(const Activity& activity) override {
    print_mappings(*activity.device, *activity.mapping);
  }

  void starting(const Activity& activity, Operations operations) override {
    using enum Operation::Kind;
    const std::uint32_t wanted = info_bits();
    for (const Operation& operation : operations) {
      if (operation.kind == launch && (wanted & launches))
        print_launch(*operation.device, *activity.kernel, *activity.launch);
      if ((operation.kind == upload || operation.kind == download) && (wanted & transfers))
        print_copy(operation, activity.mapping);
    }
  }

  void removed(const Activity& activity, const Entry& entry) override {
    if (info_bits() & changed_mappings)
      print(*activity.device, "Removing map entry with {}", describe(entry));
  }

  void ended(const Activity& activity) override { print_table(activity); }
  void failing(const Activity& activity) override { print_table(activity); }
};

}  // namespace

std::uint32_t info_bits() {
  const std::int64_t chosen = overriding_bits;
  return chosen == not_overridden ? settings().info_bits : static_cast<std::uint32_t>(chosen);
}

void set_info_bits(std::uint32_t bits) {
  overriding_bits = bits;
  if (bits != 0) Observers::watching |= Observers::info;
}

std::unique_ptr<Observer> make_info_observer() { return std::make_unique<InfoObserver>(); }

}  // namespace baton::observe
