#include "runtime/observe/info.h"

#include <algorithm>

#include "common/base/report.h"
#include "runtime/devices/target_device.h"
#include "runtime/program/source_text.h"

namespace baton::observe::info {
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
void print(const TargetDevice& device, fmt::format_string<Values...> text, Values&&... values) {
  report(fmt::format("device {} info: {}", device.number(),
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
  const std::uint64_t count = entry.count + (entry.current_state() & Entry::uses_mask);
  return fmt::format(
      "HstPtrBegin={:#018x}, TgtPtrBegin={:#018x}, Size={}, DynRefCount={}, HoldRefCount={}, "
      "Name={}",
      entry.host_begin(), reinterpret_cast<std::uintptr_t>(entry.device), entry.size(),
      entry.is_permanent() ? "INF" : std::to_string(count), entry.hold_count, name_of(entry.name));
}

const char* name_of_mode(ExecutionMode mode) {
  switch (mode) {
    case ExecutionMode::bare:
      return "bare";
    case ExecutionMode::generic:
      return "Generic";
    case ExecutionMode::generic_as_spmd:
      return "Generic-SPMD";
    default:
      return "SPMD";
  }
}

void print_launch(const TargetDevice& device, const KernelPlan& kernel, const Launch& launch) {
  if (device.is_cpu()) return print(device, "Launching kernel {} on the CPU", kernel.name);
  const auto product = [](const std::array<std::uint32_t, 3>& axes) {
    return std::uint64_t{axes[0]} * axes[1] * axes[2];
  };
  print(device, "Launching kernel {} with {} blocks and {} threads in {} mode", kernel.name,
        product(launch.groups), product(launch.group_size), name_of_mode(kernel.traits.mode));
}

void print_copy(const Operation& copy, std::span<const MapItem> items) {
  const auto host = reinterpret_cast<std::uintptr_t>(copy.host);
  const auto item = std::ranges::find_if(
      items, [&](const MapItem& each) { return host - each.begin < each.size; });
  const char* route = copy.kind == Operation::Kind::upload ? "host to device"
                      : copy.peer                          ? "device to device"
                                                           : "device to host";
  print(*copy.device, "Copying data from {}, {}Ptr={:#018x}, TgtPtr={:#018x}, Size={}, Name={}",
        route, copy.peer ? "Dst" : "Hst", host, reinterpret_cast<std::uintptr_t>(copy.storage),
        copy.size, name_of(item == items.end() ? nullptr : item->name));
}

}  // namespace

std::uint32_t bits() {
  const std::int64_t chosen = overriding_bits;
  return chosen == not_overridden ? settings().info_bits : static_cast<std::uint32_t>(chosen);
}

void set_bits(std::uint32_t bits) { overriding_bits = bits; }

void print_arguments(const TargetDevice& device, const ConstructCall& call) {
  if (!(bits() & arguments)) return;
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

void print_mappings(Construct& construct) {
  const std::uint32_t wanted = bits();
  if (!(wanted & (existing_mappings | changed_mappings | absent_mappings))) return;
  TargetDevice& device = construct.device();
  const auto added = construct.mapping().new_entries();
  MappingTable::Locked table(device.table());
  for (const NewEntry& fields : added)
    if (const Entry* entry = table.find(fields.begin, 0); entry && (wanted & changed_mappings))
      print(device, "Creating new map entry with {}", describe(*entry));
  for (const MapItem& item : construct.mapping().clauses().items) {
    const Entry* entry = table.find(item.begin, item.size);
    if (!entry && !item.entry && (wanted & absent_mappings))
      print(device, "No mapping for HstPtrBegin={:#018x}, Size={}, Name={}", item.begin, item.size,
            name_of(item.name));
    if (entry && (wanted & existing_mappings) &&
        !std::ranges::binary_search(added, entry->host_begin(), {}, &NewEntry::begin))
      print(device, "Mapping exists with {}", describe(*entry));
  }
}

void print_batch(std::span<const Operation> batch, std::span<const MapItem> items,
                 const KernelPlan* kernel, const Launch* launch) {
  const std::uint32_t wanted = bits();
  for (const Operation& operation : batch) {
    if (operation.kind != Operation::Kind::launch) {
      if (wanted & transfers) print_copy(operation, items);
    } else if (wanted & launches) {
      print_launch(*operation.device, *kernel, *launch);
    }
  }
}

void print_removal(const TargetDevice& device, const Entry& entry) {
  if (bits() & changed_mappings) print(device, "Removing map entry with {}", describe(entry));
}

void print_table(TargetDevice& device, const abi::SourceLocation* location) {
  if (!(bits() & tables)) return;
  std::string rows;
  MappingTable::Locked(device.table()).for_each([&](const Entry& entry) {
    rows += "\n  " + describe(entry);
  });
  print(device, "Mappings after the construct at {}:{}", or_unknown(source_line(location)),
        rows.empty() ? " none" : rows);
}

}  // namespace baton::observe::info
