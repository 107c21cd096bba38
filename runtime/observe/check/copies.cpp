#include "runtime/observe/check/copies.h"

#include <cstring>

#include "common/base/once.h"
#include "runtime/observe/check/host_memory.h"
#include "runtime/observe/check/kernels.h"
#include "runtime/observe/check/page_watch.h"

namespace baton::observe::check {
namespace {

constexpr std::size_t least_wasted_bytes = 64;
constexpr std::uint32_t least_pile = 8;

// What crossed last between a device and a host range, to know it again after it was unmapped.
class CopyHistory {
 public:
  struct Crossing {
    std::size_t hash;
    bool was_download;
  };

  // Returns the one before, if it carried the same bytes.
  std::optional<Crossing> record(std::uint32_t device, Range host, bool is_download) {
    constexpr std::size_t most_remembered = 1 << 14;
    if (latest_.size() >= most_remembered) latest_.clear();
    const std::string_view bytes(static_cast<const char*>(host.pointer()), host.size());
    const Crossing now = {std::hash<std::string_view>()(bytes), is_download};
    const auto [position, is_new] = latest_.try_emplace({device, host.begin, host.end}, now);
    const Crossing before = std::exchange(position->second, now);
    return !is_new && before.hash == now.hash ? std::optional(before) : std::nullopt;
  }

 private:
  std::map<std::tuple<std::uint32_t, std::uintptr_t, std::uintptr_t>, Crossing> latest_;
};

CopyHistory& copy_history() {
  return made_once([] { return new CopyHistory; });
}

void add_waste(Kind kind, const Section& section, const Place* place, Range range) {
  if (range.size() >= least_wasted_bytes) findings().add(section.finding(kind, place, range));
}

// A kernel that stores a device address in a struct does not mean it for the host.
bool is_in_device_pointer(const Section& section, std::uintptr_t address) {
  const Range word = Range::at(address & -sizeof address, sizeof address);
  if (!section.bytes.covers(word)) return false;
  std::uintptr_t value = 0;
  std::memcpy(&value, section.view(word.begin), sizeof value);
  return sections().around(value) != nullptr;
}

// From the first to the last byte that has changed on the device since it was copied.
Range find_results(const Section& section, Range within) {
  Range results = {UINTPTR_MAX, 0};
  const auto is_result = [&](std::uintptr_t at) {
    return *section.view(at) != *section.last_copied(at) && !is_in_device_pointer(section, at);
  };
  if (!section.is_used && !section.is_exposed) return results;
  section.mirrored.for_each(within, [&](Range run) {
    if (std::memcmp(section.view(run.begin), section.last_copied(run.begin), run.size()) == 0)
      return;
    while (!run.empty() && !is_result(run.begin)) ++run.begin;
    while (!run.empty() && !is_result(run.end - 1)) --run.end;
    if (!run.empty()) results = {std::min(results.begin, run.begin), run.end};
  });
  return results;
}

void add_lost_results(Kind kind, const Section& section, const Place* place, Range within) {
  const Range results = find_results(section, within);
  if (results.empty()) return;
  Finding finding = section.finding(kind, place, results);
  if (section.last_kernel != place) finding.related = section.last_kernel;
  findings().add(finding);
}

void add_if_no_kernel_followed(const Section& section) {
  const Section::Upload& upload = section.last_upload;
  if (upload.place && !section.is_exposed && upload.launches_before == kernels().launch_count() &&
      kernels().running().empty())
    add_waste(Kind::unused_upload, section, upload.place, upload.range);
}

void add_if_unused(const Section& section) {
  if (section.role != Section::Role::mapped) return;
  if (section.is_used || section.is_exposed) return add_if_no_kernel_followed(section);
  add_waste(section.given.empty() ? Kind::unused_storage : Kind::unused_upload, section,
            section.subject.mapped_at, section.bytes);
}

void add_if_needless(const Section& section, const CheckedCopy& upload) {
  const Range range = upload.device;
  const Range host = Range::at(upload.host, range.size());
  std::optional<bool> was_downloaded;
  if (section.given.covers(range) || section.mirrored.covers(range)) {
    if (std::memcmp(section.view(range.begin), host.pointer(), range.size()) == 0)
      was_downloaded = section.was_downloaded_last;
  } else if (range.size() >= least_wasted_bytes) {
    if (const auto same = copy_history().record(section.subject.device, host, false))
      was_downloaded = same->was_download;
  }
  if (was_downloaded) {
    add_waste(*was_downloaded ? Kind::round_trip : Kind::repeated_upload, section, upload.place,
              range);
  } else if (range.covers(section.last_upload.range)) {
    add_if_no_kernel_followed(section);
  }
}

void note_attachment(Section& holder, std::uintptr_t value_address) {
  std::uintptr_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(value_address), sizeof value);
  const auto pointee = sections().live_around(value);
  if (!pointee) return;
  // Now and then, so that a holder of many pointers is not searched for each.
  if (auto& links = holder.pointees; links.size() == links.capacity()) {
    std::set<const Section*> seen;
    std::erase_if(links, [&](const auto& link) {
      const auto known = link.lock();
      return !known || known->is_released || !seen.insert(known.get()).second;
    });
    links.reserve(2 * links.size());
  }
  holder.pointees.push_back(pointee);
}

// Null if the copy concerns no section's contents.
std::shared_ptr<Section> open_for_copy(const CheckedCopy& copy) {
  auto section = sections().live_around(copy.device.begin);
  if (!section || section->role == Section::Role::internal || !section->bytes.covers(copy.device))
    return nullptr;
  page_watch().open_for_host(section, copy.device);
  return section;
}

bool is_own_host_copy(const Section& section, const CheckedCopy& copy) {
  return section.role == Section::Role::mapped &&
         section.host_address(copy.device.begin) == copy.host;
}

}  // namespace

bool fits(const CheckedCopy& copy) {
  const auto section = sections().around(copy.device.begin);
  Finding finding = {Kind::copy_outside, copy.place, copy.subject, 0,
                     static_cast<std::int64_t>(copy.device.size())};
  if (section && section->role != Section::Role::internal)
    finding = section->finding(Kind::copy_outside, copy.place, copy.device);
  const auto refuse = [&](Kind kind) {
    finding.kind = kind;
    findings().add(finding);
    return false;
  };
  if (section && section->is_released) {
    finding.related = section->released_at;
    return refuse(Kind::use_after_unmap);
  }
  if (section && !section->bytes.covers(copy.device)) return refuse(Kind::copy_outside);
  if (copy.host == 0) return true;

  const Range host = Range::at(copy.host, copy.device.size());
  if (const auto other = sections().live_around(host.begin))
    page_watch().open_for_host(other, host);
  const auto block = find_heap_block(host.begin);
  if (!block) return has_host_pages(host) || refuse(Kind::beyond_host_memory);
  if (block->range.covers(host)) return true;
  finding.detail = block->range.end - host.begin;
  finding.begin += static_cast<std::int64_t>(finding.detail);
  return refuse(Kind::beyond_host_block);
}

void note_upload(const CheckedCopy& copy) {
  const auto section = open_for_copy(copy);
  if (!section) return;
  const Range range = copy.device;
  const void* values = reinterpret_cast<const void*>(copy.host);
  if (values) add_if_needless(*section, copy);
  if (is_own_host_copy(*section, copy)) {
    // Where the host has new values, it means them to replace the device's.
    if (section->mirrored.covers(range) &&
        std::memcmp(values, section->last_copied(range.begin), range.size()) == 0)
      add_lost_results(Kind::overwritten_results, *section, copy.place, range);
    section->mirror(range, values);
  } else {
    section->mirrored.erase(range);
    if (values && range.size() == sizeof(void*)) note_attachment(*section, copy.host);
  }
  section->given.insert(range);
  section->last_copy = copy.place;
  section->last_upload = {range, copy.place, kernels().launch_count()};
  section->was_downloaded_last = false;
}

void note_download(const CheckedCopy& copy) {
  const auto section = open_for_copy(copy);
  if (!section) return;
  const Range range = copy.device;
  section->last_upload = {};
  if (!is_own_host_copy(*section, copy)) return section->mirrored.erase(range);

  // A copy-back is withheld when another construct has come to share the data.
  const Range host = Range::at(copy.host, range.size());
  if (std::memcmp(host.pointer(), section->view(range.begin), range.size()) != 0) return;
  if (section->mirrored.covers(range) &&
      std::memcmp(host.pointer(), section->last_copied(range.begin), range.size()) == 0) {
    add_waste(Kind::unchanged_download, *section, copy.place, range);
  } else {
    section->mirror(range, host.pointer());
  }
  if (range.size() >= least_wasted_bytes && range.covers(section->bytes))
    copy_history().record(section->subject.device, host, true);
  section->last_copy = copy.place;
  section->was_downloaded_last = true;
}

void note_release(Section& section, const Place* place) {
  add_lost_results(Kind::dropped_results, section, place, section.bytes);
  add_if_unused(section);
}

void note_exit() {
  std::map<std::pair<const Place*, const std::string*>, std::vector<const Section*>> left;
  sections().for_each_live([&](Section& section) {
    if (section.role == Section::Role::internal || section.is_inherited) return;
    page_watch().open_all(section);
    const Place* mapped_at = section.subject.mapped_at;
    if (section.has_memory())
      add_lost_results(Kind::results_left, section, mapped_at, section.bytes);
    add_if_unused(section);
    left[{mapped_at, section.subject.name}].push_back(&section);
  });

  for (const auto& [key, pile] : left) {
    for (const Section* section : pile) {
      Finding finding = section->finding(Kind::left_mapped, key.first, section->bytes);
      finding.detail = std::max<std::size_t>(pile.size(), section->references);
      if (section->references >= least_pile) finding.kind = Kind::piled_up_references;
      if (pile.size() >= least_pile) finding.kind = Kind::piled_up;
      findings().add(finding);
    }
  }
}

}  // namespace baton::observe::check
