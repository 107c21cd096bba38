#include "runtime/observe/site.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "runtime/program/loaded_object.h"
#include "runtime/program/source_text.h"

namespace baton::observe {
namespace {

constexpr std::size_t max_quoted_bytes = 1024;

// Of the character that the text starts with; 0 if that is not well-formed (RFC 3629, section 4).
std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  const unsigned char lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = std::countl_one(lead);
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  const unsigned char least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const unsigned char most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < least || byte(1) > most) return 0;
  for (std::size_t i = 2; i < length; ++i)
    if ((byte(i) & 0xc0) != 0x80) return 0;
  return length;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Even without -g, a kernel is named __omp_offloading_<device>_<file>_<function>_l<line>.
void read_kernel_name(std::string_view name, Place& place) {
  constexpr std::string_view prefix = "__omp_offloading_";
  if (!name.starts_with(prefix)) return;
  name.remove_prefix(prefix.size());
  for (int field = 0; field < 2; ++field) name.remove_prefix(name.find('_') + 1);
  const std::size_t line = name.rfind("_l");
  if (line == std::string_view::npos) return;
  place.function = name.substr(0, line);
  place.line = std::strtol(std::string(name.substr(line + 2)).c_str(), nullptr, 10);
}

// "prog+0x1a2b", which lies inside the call instruction, as addr2line wants.
std::string call_address(const void* caller) {
  const auto object = find_loaded_object(caller);
  if (!object) return "";
  return fmt::format("{}+{:#x}",
                     object->path.empty() ? program_invocation_short_name : base_name(object->path),
                     reinterpret_cast<std::uintptr_t>(caller) - object->base - 1);
}

std::string describe_item(const SiteItem& item) {
  const auto flag = [&](SiteItem::Flag which, const char* text) {
    return item.flags & which ? text : "";
  };
  return fmt::format(R"({{"name":{},"size":{}{}{}{}{}}})", quote(mapped_expression(item.name)),
                     item.size, flag(SiteItem::is_new, R"(,"new":true)"),
                     flag(SiteItem::uploaded, R"(,"to":true)"),
                     flag(SiteItem::downloaded, R"(,"from":true)"),
                     flag(SiteItem::implicit, R"(,"implicit":true)"));
}

std::string describe_kernel(const KernelPlan& kernel, const ObservedDevice& device) {
  const v2::KernelResources used = device.context.device().resources(*kernel.kernel);
  std::string text = R"(,"kernel":{"name":)" + quote(kernel.name);
  for (const auto& [key, value] : {std::pair("registers", used.registers),
                                   {"scalar_registers", used.scalar_registers},
                                   {"scratch", used.scratch_bytes},
                                   {"shared", used.shared_bytes}})
    if (value) text += fmt::format(R"(,"{}":{})", key, *value);
  return text + '}';
}

}  // namespace

Place find_place(const Site& site) {
  const char* record = site.location ? site.location->text : nullptr;
  Place place{std::string(source_field(record, 0)), std::string(source_field(record, 1))};
  if (!place.file.empty()) {
    place.line = std::strtol(std::string(source_field(record, 2)).c_str(), nullptr, 10);
    return place;
  }
  if (site.kernel) read_kernel_name(site.kernel->name, place);
  if (place.function.empty() && site.caller) place.address = call_address(site.caller);
  return place;
}

SiteText describe_site(const Site& site, std::span<const SiteItem> items) {
  const Place place = find_place(site);
  std::string name = site.kind;
  if (place.line > 0) {
    name += fmt::format(" {}:{}", place.file.empty() ? place.function : base_name(place.file),
                        place.line);
  } else if (!place.address.empty()) {
    name += " " + place.address;
  }
  std::string list;
  for (const SiteItem& item : items) list += (list.empty() ? "" : ",") + describe_item(item);
  const std::string link = !site.is_link   ? ""
                           : site.lateness ? R"(,"link":"late","reason":)" + quote(site.lateness)
                                           : R"(,"link":"ahead")";
  return {
      quote(name),
      fmt::format(
          R"("kind":"{}","device":{},"file":{},"line":{},"function":{},"address":{},"items":[{}]{}{})",
          site.kind, site.device, quote(place.file), std::max(place.line, 0L),
          quote(place.function), quote(place.address), list, link,
          site.kernel ? describe_kernel(*site.kernel, *site.kernel_device) : "")};
}

std::string describe_device(const ObservedDevice& device) {
  static constexpr std::array vendors = {"cpu", "amd", "nvidia", "other"};
  const DeviceInfo& info = device.context.info();
  const auto vendor = std::min(static_cast<std::size_t>(info.vendor), vendors.size() - 1);
  return fmt::format(R"("device":{},"name":{},"architecture":{},"vendor":"{}","simulated":{})",
                     device.number, quote(info.name), quote(info.architecture), vendors[vendor],
                     device.is_simulated);
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (text = text.substr(0, max_quoted_bytes); !text.empty();) {
    const std::size_t length = utf8_length(text);
    const auto first = static_cast<unsigned char>(text[0]);
    if (length == 0) {
      quoted += "\\ufffd";
    } else if (first < 0x20 || first == '"' || first == '\\') {
      quoted += fmt::format("\\u{:04x}", first);
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return quoted + '"';
}

}  // namespace baton::observe
