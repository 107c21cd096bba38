#include "runtime/clauses/clauses.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "common/base/report.h"
#include "common/base/thresholds.h"
#include "runtime/clauses/strided_section.h"
#include "runtime/program/source_text.h"

namespace baton {
namespace {

namespace map = abi::map;
using Role = MapItem::Role;

constexpr std::size_t max_mapper_stack_bytes = 64 * MiB;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

std::uintptr_t pointer_at(std::uintptr_t slot) {
  std::uintptr_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(slot), sizeof value);
  return value;
}

MapItem item_at(const abi::MapArrays& arrays, std::size_t position, std::int32_t argument) {
  return {address_of(arrays.bases[position]),
          address_of(arrays.begins[position]),
          static_cast<std::size_t>(arrays.sizes[position]),
          arrays.types[position],
          arrays.names ? arrays.names[position] : nullptr,
          argument,
          Role::map};
}

// A pointer that a region uses arrives as an empty section, and so does use_device_ptr.
Role role_of(const MapItem& item, ConstructKind kind) {
  const bool is_lookup =
      item.size == 0 && (kind == ConstructKind::region || item.has(map::return_base));
  return is_lookup ? Role::lookup : Role::map;
}

// Under unified memory a struct without `close` stays on the host, and so does the kernel's way to
// its members and what they point to. Copying one of those back would undo the kernel's writes.
bool is_reached_through_host_struct(ConstructKind kind, const abi::MapArrays& arrays,
                                    std::size_t position) {
  MapItem item = item_at(arrays, position, no_index);
  // From clang 22 a member's pointee is an item apart, which only a region shows to be no argument.
  if (kind == ConstructKind::region && !item.has(map::kernel_argument | map::member_of))
    return true;
  while (!item.has(map::member_of) && item.has(map::pointer_and_object) && position > 0) {
    const MapItem holder = item_at(arrays, --position, no_index);
    if (item.base - holder.begin >= holder.size) return false;
    item = holder;
  }
  const auto parent = static_cast<std::size_t>(map::parent_position(item.type));
  return parent < arrays.count && !(arrays.types[parent] & map::close);
}

bool is_passed_by_value(std::uint64_t type) {
  constexpr std::uint64_t by_value = map::literal | map::kernel_argument;
  return (type & (by_value | ~map::known)) == by_value;
}

class Decoder {
 public:
  Decoder(const abi::MapArrays& arrays, bool always_attaches, Clauses& out)
      : kind_(out.kind), arrays_(arrays), always_attaches_(always_attaches), out_(out) {}

  // Anything but a plain item.
  [[gnu::noinline]] Result<> add(std::size_t position, std::int32_t argument) {
    MapItem item = item_at(arrays_, position, argument);
    if (item.has(map::return_base)) item.result = static_cast<std::int32_t>(position);
    if (!is_valid(item)) return invalid(item);
    if (item.has(map::close) && is_reached_through_host_struct(kind_, arrays_, position))
      item.type &= ~map::close;
    if (item.has(map::literal)) {
      if (item.has(map::pointer_and_object) && enters()) add_capture(item);
    } else if (item.has(map::is_private)) {
      add_private(item, position);
    } else if (item.has(map::attach)) {
      add_attach(item);
    } else if (item.has(map::non_contiguous)) {
      return add_strided(item, position);
    } else if (arrays_.mappers && arrays_.mappers[position]) {
      run_mapper(item, position);
    } else {
      add_implied_pointer(item);
      add_storage(item);
    }
    return {};
  }

  void add_component(MapItem item) {
    check_mapper_depth();
    ++component_count_;
    item.type = (item.type & ~map::return_base) | inherited_modifiers_;
    if (!is_valid(item)) report_fatal(invalid(item).value().message);
    if (item.has(map::close) && is_held_by_host_component(item)) item.type &= ~map::close;
    if (item.has(map::attach)) {
      add_attach(item);
    } else {
      add_storage(item);
    }
  }

  std::int64_t component_count() const { return component_count_; }

 private:
  bool enters() const {
    return kind_ == ConstructKind::region || kind_ == ConstructKind::enter_data;
  }

  // As is_reached_through_host_struct, for a mapper, which names a struct before its members.
  // One that is not among the latest components is taken to be the first, the whole array's: to
  // search them all for each element would take quadratic time.
  bool is_held_by_host_component(const MapItem& item) const {
    constexpr std::size_t most_searched = 64;
    const std::uintptr_t place = item.has(map::pointer_and_object) ? item.base : item.begin;
    const auto holds = [&](const MapItem& each) { return place - each.begin < each.size; };
    const auto earlier = std::span(out_.items).subspan(first_component_);
    for (const MapItem& each : earlier | std::views::reverse | std::views::take(most_searched))
      if (holds(each)) return !each.has(map::close);
    return !earlier.empty() && holds(earlier[0]) && !earlier[0].has(map::close);
  }

  static bool is_valid(const MapItem& item) {
    return !item.has(~map::known) && static_cast<std::int64_t>(item.size) >= 0 &&
           item.begin + item.size >= item.begin;
  }

  static Failure invalid(const MapItem& item) {
    const std::string expression = mapped_expression(item.name);
    const std::string subject = expression.empty() ? "a map item" : expression;
    if (item.has(~map::known))
      return fail("{} has map-type bits {:#x}, which Baton does not know", subject,
                  item.type & ~map::known);
    return fail("{} has an impossible size of {} bytes at {:#x}", subject,
                static_cast<std::int64_t>(item.size), item.begin);
  }

  // After use_device_ptr the base is a device address, so the pointer could not be found again.
  void add_implied_pointer(const MapItem& item) {
    const bool is_data = kind_ == ConstructKind::enter_data || kind_ == ConstructKind::exit_data;
    if (is_data && item.has(map::pointer_and_object) &&
        !item.has(map::member_of | map::return_base))
      out_.items.push_back({item.base, item.base, sizeof(void*), item.type & map::hold, item.name,
                            no_index, Role::implied_pointer});
  }

  void add_storage(MapItem item) {
    if (item.has(map::pointer_and_object) && enters()) {
      const std::uintptr_t slot = std::exchange(item.base, pointer_at(item.base));
      out_.links.push_back(
          {slot, item.base, item.begin, sizeof(void*), PointerLink::Kind::with_object});
    }
    item.role = role_of(item, kind_);
    out_.items.push_back(item);
  }

  void add_attach(const MapItem& item) {
    if (!enters()) return;
    const bool is_always = item.has(map::always) || always_attaches_;
    out_.links.push_back(
        {item.base, 0, item.begin, std::max(item.size, sizeof(void*)),
         is_always ? PointerLink::Kind::attach_always : PointerLink::Kind::attach});
  }

  // The base is the lambda's field, and the begin is what it captured; but for `this`, clang gives
  // the field's address as both.
  void add_capture(MapItem item) {
    if (item.begin == item.base) item.begin = pointer_at(item.base);
    const auto owner =
        std::ranges::find(out_.privates, map::parent_position(item.type), &PrivateItem::position);
    out_.links.push_back(
        {item.base, item.begin, item.begin, sizeof(void*), PointerLink::Kind::captured,
         owner == out_.privates.end() ? no_index
                                      : static_cast<std::int32_t>(owner - out_.privates.begin())});
  }

  // With `attach`, the private variable is the pointer at the base, and starts out translated.
  void add_private(MapItem item, std::size_t position) {
    if (kind_ != ConstructKind::region) return;
    if (item.has(map::attach)) {
      out_.links.push_back({item.base, pointer_at(item.base), item.begin, sizeof(void*),
                            PointerLink::Kind::captured,
                            static_cast<std::int32_t>(out_.privates.size())});
      item.begin = item.base;
    }
    const auto* value = reinterpret_cast<const std::byte*>(item.begin);
    out_.privates.push_back({item.base, item.begin, item.size,
                             item.has(map::to | map::attach) ? value : nullptr, item.result,
                             static_cast<std::int32_t>(position)});
  }

  Result<> add_strided(MapItem item, std::size_t position) {
    if (kind_ != ConstructKind::update)
      return fail("a non-contiguous section can appear only in target update");
    StridedSection section = BATON_TRY(decode_strided_section(arrays_, position));
    if (item.has(map::pointer_and_object)) {
      section.first += pointer_at(item.base);
    } else if (item.has(map::member_of)) {
      section.first = BATON_TRY(locate_strided_member(arrays_, position));
    } else {
      section.first += item.base;
    }
    const std::uint64_t type =
        item.type & ~(map::non_contiguous | map::pointer_and_object | map::member_of);
    section.for_each_run([&](std::uintptr_t begin, std::size_t size) {
      const MapItem run = {begin, begin, size, type, item.name, no_index, Role::map};
      if (arrays_.mappers && arrays_.mappers[position]) return run_mapper(run, position);
      out_.items.push_back(run);
    });
    return {};
  }

  // The components replace the item, which stays only to be translated or checked for presence.
  void run_mapper(MapItem item, std::size_t position) {
    inherited_modifiers_ = item.type & (map::always | map::remove | map::hold | map::close);
    component_count_ = 0;
    first_component_ = out_.items.size();
    mapper_stack_top_ = address_of(__builtin_frame_address(0));
    arrays_.mappers[position](this, reinterpret_cast<void*>(item.base),
                              reinterpret_cast<void*>(item.begin),
                              static_cast<std::int64_t>(item.size), item.type, item.name);
    if (item.has(map::pointer_and_object) && enters()) item.base = pointer_at(item.base);
    item.role = Role::lookup;
    out_.items.push_back(item);
  }

  // Nested mappers call each other directly, so cyclic data would overflow the stack unannounced.
  void check_mapper_depth() {
    const std::uintptr_t here = address_of(__builtin_frame_address(0));
    const std::size_t depth = mapper_stack_top_ - here;
    if (depth < 32 * KiB) return;
    if (mapper_stack_floor_ == 0) mapper_stack_floor_ = find_stack_floor();
    if (depth > max_mapper_stack_bytes || here < mapper_stack_floor_ + 64 * KiB)
      report_fatal(fmt::format(
          "mappers nest too deeply: {} components have taken {} of stack. Is the data cyclic?",
          component_count_, format_bytes(depth)));
  }

  static std::uintptr_t find_stack_floor() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 1;
    void* floor = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &floor, &size);
    pthread_attr_destroy(&attributes);
    return address_of(floor);
  }

  const ConstructKind kind_;
  const abi::MapArrays& arrays_;
  const bool always_attaches_;
  Clauses& out_;
  std::uint64_t inherited_modifiers_ = 0;
  std::int64_t component_count_ = 0;
  std::size_t first_component_ = 0;
  std::uintptr_t mapper_stack_top_ = 0;
  std::uintptr_t mapper_stack_floor_ = 0;
};

}  // namespace

[[gnu::noinline, gnu::flatten]] Result<> read_clauses(ConstructKind kind,
                                                      const abi::MapArrays& arrays,
                                                      bool always_attaches, Clauses& clauses) {
  constexpr std::uint64_t unusual = map::is_private | map::literal | map::attach |
                                    map::return_base | map::non_contiguous |
                                    map::pointer_and_object | map::close | ~map::known;
  const bool is_region = kind == ConstructKind::region;
  clauses.kind = kind;
  if (clauses.argument_slots.size() <= arrays.count)
    clauses.argument_slots.resize(arrays.count + 1);
  std::uint64_t* const arguments = clauses.arguments().data();
  const abi::MapArrays source = arrays;  // A copy stays in registers across the stores below.
  std::int32_t argument_count = 0;
  for (std::size_t i = 0; i < source.count; ++i) {
    const std::uint64_t type = source.types[i];
    if (is_region && is_passed_by_value(type)) {
      arguments[argument_count++] = address_of(source.begins[i]);
      continue;
    }
    const std::int32_t argument =
        is_region && (type & map::kernel_argument) ? argument_count++ : no_index;
    if ((type & unusual) || source.sizes[i] < 0 || (source.mappers && source.mappers[i])) {
      BATON_TRY(Decoder(arrays, always_attaches, clauses).add(i, argument));
      continue;
    }
    MapItem& item = clauses.items.push_back(item_at(source, i, argument));
    item.role = role_of(item, kind);
  }
  clauses.argument_count = argument_count;
  return {};
}

void push_mapper_component(void* handle, void* base, void* begin, std::int64_t size,
                           std::uint64_t type, const char* name) {
  static_cast<Decoder*>(handle)->add_component({address_of(base), address_of(begin),
                                                static_cast<std::size_t>(size), type, name,
                                                no_index, Role::map});
}

std::int64_t mapper_component_count(void* handle) {
  return static_cast<Decoder*>(handle)->component_count();
}

}  // namespace baton
