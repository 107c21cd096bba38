#include "runtime/observe/check/page_watch.h"

#include <sys/mman.h>

#include <bit>
#include <cstring>

#include "common/base/once.h"
#include "runtime/observe/check/host_memory.h"

namespace baton::observe::check {
namespace {

constexpr std::int64_t steps_for_close_look = 1500;
constexpr std::int64_t most_steps_owed = 4096;
constexpr std::size_t scan_bytes_per_launch = 32 << 10;

// Enough for a loop to reach the last word of a page.
constexpr std::uint32_t patience_for_mixed_page = page_bytes / 4 + 64;
constexpr std::uint32_t patience_for_first_page = 192;

// Each run of armed pages takes two of the 65,530 mappings that a process may have.
constexpr std::size_t most_armed_runs = 128;

std::size_t count_unset_words(const Section& section, Range range) {
  std::size_t count = 0;
  for (std::uintptr_t at = range.rounded_out(4).begin; at + 4 <= range.end; at += 4)
    count += std::memcmp(section.view(at), &unset_pattern, 4) == 0 &&
             !section.given.intersects(Range::at(at, 4));
  return count;
}

void raise_patience(Section& section, Range page, std::uint32_t accesses) {
  std::uint32_t& patience = section.pages.patience[page.begin];
  patience = std::max(patience, accesses);
}

}  // namespace

void PageWatch::adopt(const std::shared_ptr<Section>& section) {
  if (!section->is_protectable) return;
  section->pages.unset.insert(section->patterned().rounded_out(page_bytes));
  opened_[section.get()] = section;
}

// A kernel may reach any section through a pointer in memory, so even those that it does not name
// are armed. But the program may hand an exposed one to a system call, which would fail.
void PageWatch::before_kernel(const Kernel& kernel) {
  steps_ = kernel.is_close_look ? std::max(steps_, steps_for_close_look) : steps_ + 1;
  for (const auto& named : kernel.sections) {
    Section& section = *named;
    if (!section.is_protectable || section.role == Section::Role::internal) continue;
    opened_.erase(&section);
    if (may_scan(section, kernel)) {
      arm_unset_pages(section);
      arm_stale_pages(section);
    }
    if (steps_ > 0) arm_ends(section);
    arm_if_unused(section);
  }
  for (const auto& [address, link] : std::exchange(opened_, {})) {
    const auto section = link.lock();
    if (!section || section->is_released || section->is_exposed) continue;
    if (!section->pages.was_scanned) arm_unset_pages(*section);
    arm_if_unused(*section);
  }
}

// A write between the section and its guard may have passed while the page was open.
void PageWatch::after_kernel(const Kernel& kernel) {
  for (const auto& named : kernel.sections) {
    Section& section = *named;
    if (!section.is_protectable || section.is_released) continue;
    if (section.is_exposed && section.running_kernels == 0) open_all(section);
    for (const Range gap : {Range{section.usable.begin, section.bytes.begin},
                            Range{section.bytes.end, section.usable.end}}) {
      if (section.pages.armed.intersects(gap) || section.holds_pattern(gap)) continue;
      Range spoilt = gap;
      while (spoilt.size() > 1 && section.holds_pattern(Range::at(spoilt.begin, 1))) ++spoilt.begin;
      while (spoilt.size() > 1 && section.holds_pattern(Range::at(spoilt.end - 1, 1))) --spoilt.end;
      Finding finding = section.finding(Kind::write_outside, kernel.place, spoilt);
      finding.launch = kernel.launch;
      findings().add(finding);
      section.fill_with_pattern(gap);
    }
  }
}

bool PageWatch::may_scan(Section& section, const Kernel& kernel) {
  const std::size_t size = section.bytes.size();
  std::size_t& credit = section.pages.credit += scan_bytes_per_launch;
  if (kernel.is_close_look || !section.pages.was_scanned) return true;
  std::size_t& purse = credit >= size ? credit : scan_bytes_;
  if (purse < size) return false;
  purse -= size;
  return true;
}

// A page that is still armed has not changed.
void PageWatch::arm_unset_pages(Section& section) {
  Section::Pages& pages = section.pages;
  pages.was_scanned = true;
  RangeSet candidates = pages.unset;
  pages.armed.for_each(section.usable, [&](Range run) { candidates.erase(run); });
  RangeSet found;
  candidates.for_each(section.usable, [&](Range run) {
    for (std::uintptr_t at = run.begin; at < run.end; at += page_bytes) {
      const Range page = Range::page_of(at);
      const Range part = page.within(section.patterned());
      if (part.empty() || section.given.covers(part)) continue;
      if (section.given.intersects(part) || !section.holds_pattern(part)) {
        section.is_written |= section.given.empty();
        if (count_unset_words(section, part) == 0) continue;
        if (pages.patience.size() < most_armed_runs)
          raise_patience(section, page, patience_for_mixed_page);
      }
      found.insert(page);
    }
    pages.unset.erase(run);
  });
  found.for_each(section.usable, [&](Range run) { pages.unset.insert(run); });
  arm_suspect(section, found);
}

void PageWatch::arm_stale_pages(Section& section) {
  constexpr std::size_t piece_bytes = 64 * page_bytes;
  host_bytes_.resize(piece_bytes);
  RangeSet found;
  const auto scan = [&](Range piece) {
    const Range on_host = Range::at(section.host_address(piece.begin), piece.size());
    if (!try_read_host(on_host, host_bytes_.data())) return;
    const auto differs = [&](Range range) {
      return std::memcmp(&host_bytes_[range.begin - piece.begin], section.last_copied(range.begin),
                         range.size()) != 0;
    };
    for (Range page = Range::page_of(piece.begin); page.begin < piece.end;
         page = Range::page_of(page.end)) {
      const Range part = page.within(piece);
      if (!differs(part)) continue;
      found.insert(page);
      const bool is_mixed = part.size() < page_bytes || !differs(Range::at(part.begin, 8));
      if (section.pages.patience.size() < most_armed_runs)
        raise_patience(section, page, is_mixed ? patience_for_mixed_page : 8);
    }
  };
  section.mirrored.for_each(section.bytes, [&](Range run) {
    for (std::uintptr_t at = run.begin; at < run.end; at += piece_bytes)
      scan(Range::at(at, piece_bytes).within(run));
  });
  arm_suspect(section, found);
}

// Alignment leaves a gap between the section and each guard. The last page holds few of its bytes,
// so that every access to those can be stepped.
void PageWatch::arm_ends(Section& section) {
  RangeSet ends;
  const Range first = Range::page_of(section.bytes.begin);
  const Range last = Range::page_of(section.bytes.end - 1);
  if (first.begin < section.bytes.begin || section.pages.unset.intersects(first)) {
    ends.insert(first);
    raise_patience(section, first, patience_for_first_page);
  }
  if (last.end > section.bytes.end) {
    ends.insert(last);
    raise_patience(section, last, last.within(section.bytes).size() + 64);
  }
  ends.for_each(section.usable, [&](Range run) {
    section.pages.suspect.insert(run);
    arm(section, run);
  });
}

void PageWatch::arm_if_unused(Section& section) {
  if (!section.is_used && !section.is_exposed) arm(section, section.usable);
}

void PageWatch::arm_suspect(Section& section, const RangeSet& pages) {
  pages.for_each(section.usable, [&](Range run) {
    if (section.pages.suspect.run_count() >= most_armed_runs) return;
    section.pages.suspect.insert(run);
    arm(section, run);
  });
}

void PageWatch::arm(Section& section, Range pages) {
  if (section.pages.armed.covers(pages)) return;
  section.pages.armed.insert(pages);
  if (mprotect(pages.pointer(), pages.size(), PROT_NONE) == 0) return;
  section.is_used = true;
  open_all(section);
}

// With too many mappings, only opening the whole section succeeds.
void PageWatch::open(Section& section, Range pages) {
  pages = pages.rounded_out(page_bytes).within(section.usable);
  if (!section.pages.armed.intersects(pages)) return;
  if (mprotect(pages.pointer(), pages.size(), PROT_READ | PROT_WRITE) != 0) {
    pages = section.usable;
    mprotect(pages.pointer(), pages.size(), PROT_READ | PROT_WRITE);
  }
  section.pages.armed.erase(pages);
  section.pages.suspect.erase(pages);
  auto& patience = section.pages.patience;
  patience.erase(patience.lower_bound(pages.begin), patience.lower_bound(pages.end));
}

void PageWatch::open_for_host(const std::shared_ptr<Section>& section, Range range) {
  if (!section->pages.armed.intersects(range)) return;
  open(*section, range);
  // A kernel that is running could now use it unseen.
  if (!kernels().running().empty()) section->is_used = true;
  if (!section->is_used) opened_[section.get()] = section;
}

bool PageWatch::let_through(Section& section, Range page, bool is_worth_steps) {
  Section::Pages& pages = section.pages;
  spend_step();
  if (!pages.suspect.covers(page)) {
    // It was armed only to learn whether any kernel uses the section.
    RangeSet harmless = pages.armed;
    pages.suspect.for_each(section.usable, [&](Range run) { harmless.erase(run); });
    harmless.for_each(section.usable, [&](Range run) { open(section, run); });
    mprotect(page.pointer(), page.size(), PROT_READ | PROT_WRITE);
    return false;
  }

  const bool is_last = page.end > section.bytes.end;
  const auto patience = pages.patience.find(page.begin);
  if (patience != pages.patience.end() && patience->second > 0 && is_worth_steps &&
      steps_ > (is_last ? -most_steps_owed : 0) &&
      mprotect(page.pointer(), page.size(), PROT_READ | PROT_WRITE) == 0) {
    --patience->second;
    return true;
  }

  // A large section opens in large pieces, and all at once when the budget is spent.
  const std::size_t piece = std::max(std::bit_floor(section.bytes.size() / 128), page_bytes);
  Range opening = steps_ > 0 ? page.rounded_out(piece) : section.usable;
  if (!is_last) opening.end = std::min(opening.end, section.bytes.end & -page_bytes);
  open(section, opening);
  return false;
}

void PageWatch::close_after_step(Range page) {
  const auto section = sections().live_around(page.begin);
  if (section && section->pages.armed.covers(page))
    mprotect(page.pointer(), page.size(), PROT_NONE);
}

void PageWatch::spend_step() { steps_ = std::max(steps_ - 1, -most_steps_owed); }

PageWatch& page_watch() {
  return made_once([] { return new PageWatch; });
}

}  // namespace baton::observe::check
