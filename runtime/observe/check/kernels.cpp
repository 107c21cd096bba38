#include "runtime/observe/check/kernels.h"

#include <bit>

#include "common/base/once.h"

namespace baton::observe::check {
namespace {

constexpr std::size_t long_gap_bytes = 256;

void add_pointees(std::vector<std::shared_ptr<Section>>& named) {
  std::set<const Section*> seen;
  std::erase_if(named, [&](const auto& section) { return !seen.insert(section.get()).second; });
  for (std::size_t i = 0; i < named.size(); ++i)
    for (const auto& link : named[i]->pointees)
      if (auto pointee = link.lock();
          pointee && !pointee->is_released && seen.insert(pointee.get()).second)
        named.push_back(std::move(pointee));
}

// Only within the access's own page, since others may be protected.
bool lies_in_long_gap(const Section& section, Range range) {
  const Range readable = Range::page_of(range.begin).within(section.bytes);
  const auto is_gap = [&](Range gap) { return readable.covers(gap) && section.is_unset(gap); };
  return is_gap(Range::at(range.begin, long_gap_bytes)) ||
         is_gap({range.end - long_gap_bytes, range.end});
}

// Among millions of integers that a kernel has written, one may equal the pattern.
bool is_lone_word(const Section& section, Range range) {
  constexpr std::size_t word = sizeof unset_pattern;
  if (!section.is_written || range.size() > word) return false;
  const auto is_set = [&](Range neighbour) {
    return section.bytes.covers(neighbour) &&
           (!Range::page_of(range.begin).covers(neighbour) || !section.is_unset(neighbour));
  };
  return is_set(Range::at(range.begin - word, word)) && is_set(Range::at(range.end, word));
}

bool has_unset_word(const Section& section, Range range) {
  constexpr std::size_t word = sizeof unset_pattern;
  for (std::uintptr_t at = range.begin; at + word <= range.end; at += word)
    if (section.is_unset(Range::at(at, word))) return true;
  return false;
}

}  // namespace

void Kernels::begin(Kernel& kernel) {
  const std::uint64_t run = ++runs_[kernel.place];
  kernel.is_close_look = run == 2 || (std::has_single_bit(run) && std::countr_zero(run) % 2 == 0);
  kernel.launch = ++launch_count_;
  add_pointees(kernel.sections);
  for (const auto& section : kernel.sections) {
    ++section->running_kernels;
    section->last_kernel = kernel.place;
  }
  running_.push_back(&kernel);
}

void Kernels::end(const Kernel& kernel) {
  for (const auto& section : kernel.sections) --section->running_kernels;
  std::erase(running_, &kernel);
}

const Kernel* Kernels::likely_user_of(const Section& section) const {
  const Kernel* best = nullptr;
  for (const Kernel* kernel : running_) {
    if (section.running_kernels > 0 && kernel->place == section.last_kernel) return kernel;
    if (!best || kernel->device == section.subject.device) best = kernel;
  }
  return best;
}

Kernels& kernels() {
  return made_once([] { return new Kernels; });
}

std::optional<Suspicion> judge(const Kernel& kernel, Section& section, const Access& access) {
  const auto finding = [&](Kind kind) {
    Finding made = section.finding(kind, kernel.place, access.range);
    made.launch = kernel.launch;
    if (kind == Kind::use_after_unmap) made.related = section.released_at;
    if (kind == Kind::stale_read) made.related = section.last_copy;
    return made;
  };
  if (section.is_released) {
    findings().add(finding(Kind::use_after_unmap));
    return std::nullopt;
  }
  section.is_used = true;
  if (!section.bytes.covers(access.range)) {
    if (access.writes) {
      findings().add(finding(Kind::write_outside));
    } else if (!section.usable.covers(access.range)) {
      return Suspicion{.finding = finding(Kind::read_outside), .is_far_outside = true};
    } else if (!access.may_overreach) {
      return Suspicion{finding(Kind::read_outside)};
    }
    return std::nullopt;
  }

  std::optional<Suspicion> suspicion;
  if (access.reads && section.is_unset(access.range)) {
    suspicion = {.finding = finding(Kind::uninitialized),
                 .is_wholly_unset = section.is_wholly_unset(),
                 .is_in_long_gap = lies_in_long_gap(section, access.range),
                 .may_be_chance = is_lone_word(section, access.range)};
  } else if (access.reads && !access.may_overreach && section.is_stale(access.range)) {
    suspicion = {finding(Kind::stale_read)};
  } else if (access.reads && !access.may_overreach && access.range.size() > sizeof(double) &&
             has_unset_word(section, access.range)) {
    suspicion = {.finding = finding(Kind::maybe_uninitialized), .is_partly_set = true};
  }
  section.is_written |= access.writes;
  return suspicion;
}

// Copying a struct reads its padding and its unset members, so a copy alone proves little, unless
// nothing at all in the section has been set.
void conclude(const Suspicion& suspicion, ValueUse use, bool is_selected) {
  Finding finding = suspicion.finding;
  if (use == ValueUse::dropped && finding.kind != Kind::stale_read && !suspicion.is_far_outside)
    return;
  if (finding.kind == Kind::read_outside && is_selected) finding.kind = Kind::maybe_read_outside;
  if (suspicion.is_partly_set && use != ValueUse::computed) return;
  if (finding.kind == Kind::uninitialized && use != ValueUse::computed &&
      !(use == ValueUse::stored && suspicion.is_wholly_unset)) {
    if (findings().knows(finding) || !(suspicion.is_wholly_unset || suspicion.is_in_long_gap))
      return;
    finding.kind = Kind::maybe_uninitialized;
  }
  if (suspicion.may_be_chance) finding.kind = Kind::maybe_uninitialized;
  findings().add(finding);
}

}  // namespace baton::observe::check
