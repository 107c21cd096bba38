#include "runtime/table/transaction.h"

#include <sched.h>

#include <ranges>

namespace baton {

Claim::Claim(MappingTable& table, Runner& runner) : table_(table), runner_(&runner) {
  const std::lock_guard lock(table.monitor_);
  table.claims_.push_back(this);
}

Claim::~Claim() {
  recycle_removed();
  for (const Entry* entry : spare_entries_) delete entry;
}

void Claim::recycle_removed() {
  constexpr std::size_t max_spare_entries = 1024;
  if (removed_.empty()) return;
  while (spare_entries_.size() + removed_.size() > max_spare_entries) delete removed_.pop_back();
  spare_entries_.append(removed_);
  removed_.clear();
  released_count_ = 0;
}

Transaction::~Transaction() {
  if (claim_.released_count_ == claim_.removed_.size()) {
    table_.monitor_.unlock();
    return;
  }
  claim_.is_releasing_.store(true, std::memory_order_relaxed);
  table_.monitor_.unlock();
  const auto unreleased = claim_.removed().subspan(claim_.released_count_);
  for (auto next = unreleased.begin(); next != unreleased.end();) {
    const BlockCache::Block block = (*next++)->storage;
    if (!block.chunk) continue;
    std::uint32_t users = 1;
    for (; next != unreleased.end() && BlockCache::is_one_block(block, (*next)->storage); ++next)
      ++users;
    table_.memory_.release(block, users);
  }
  claim_.released_count_ = claim_.removed_.size();
  claim_.is_releasing_.store(false, std::memory_order_release);
}

[[gnu::noinline]] void Transaction::require_from_owner(Entry& entry, Need need) {
  Claim& owner = *entry.owner;
  if (&owner == &claim_) return;
  const bool is_filled_ahead = entry.state == Entry::State::created &&
                               entry.copy_back == Entry::CopyBack::never && is_ahead(owner);
  const bool host_copy_will_change =
      entry.copy_back != Entry::CopyBack::never && owner.downloads_directly_;
  const bool needs_its_end =
      entry.state == Entry::State::closing || (need == Need::host_bytes && host_copy_will_change);
  const Claim::Obstacle obstacle = {&owner, owner.run_,
                                    needs_its_end ? Claim::Stage::retired : Claim::Stage::uploaded};
  if (is_filled_ahead || owner.stage_ >= obstacle.stage) {
    entry.is_shared = true;
  } else if (claim_.obstacles_.empty() || claim_.obstacles_.back() != obstacle) {
    claim_.obstacles_.push_back(obstacle);
  }
}

[[gnu::noinline]] Result<> Transaction::wait_for_obstacles() {
  Result<> waited;
  for (const Claim::Obstacle& obstacle : claim_.obstacles_)
    if (waited) waited = wait_for(obstacle);
  claim_.obstacles_.clear();
  table_.visit_ += 16;
  return waited;
}

Result<> Transaction::wait_for(const Claim::Obstacle& obstacle) {
  Claim& other = *obstacle.claim;
  while (other.run_ == obstacle.run && other.stage_ < obstacle.stage) {
    if (obstacle.stage == Claim::Stage::uploaded && other.stage_ == Claim::Stage::uploading) {
      BATON_TRY(unlocked([mark = other.upload_mark_] { return mark.wait(); }));
      if (other.run_ == obstacle.run) other.stage_ = Claim::Stage::uploaded;
    } else {
      wait_for_progress(other);
    }
  }
  return {};
}

// A parked construct moves only when libomp polls it, and this very thread may be the one to poll.
void Transaction::wait_for_progress(Claim& other) {
  if (other.attendance_ != Claim::Attendance::parked) return table_.monitor_.wait();
  other.attendance_ = Claim::Attendance::attended;
  const bool has_retired = unlocked([&] { return other.runner_->wait_for_step(); });
  other.attendance_ = has_retired ? Claim::Attendance::finished : Claim::Attendance::parked;
  table_.monitor_.notify_all();
}

Entry& Transaction::create(std::uintptr_t base, std::uintptr_t begin, std::uintptr_t end) {
  Entry& entry = claim_.spare_entries_.empty() ? *new Entry : *claim_.spare_entries_.pop_back();
  static constinit Entry blank = {.state = Entry::State::created};  // Copying beats clearing.
  entry = blank;
  entry.base = base;
  entry.begin = begin;
  entry.end = end;
  entry.owner = &claim_;
  index().insert(entry);
  return entry;
}

bool Transaction::first_visit(Entry& entry, Visit purpose) {
  const std::uint64_t visits = std::max(entry.visit, table_.visit_);
  const std::uint64_t bit = std::uint64_t{1} << static_cast<unsigned>(purpose);
  entry.visit = visits | bit;
  return !(visits & bit);
}

void Transaction::hold(Entry& entry, Hold hold) {
  const bool is_reference = hold == Hold::reference;
  if (!first_visit(entry, is_reference ? Visit::reference : Visit::keep_alive)) return;
  ++(is_reference ? entry.region_count : entry.keep_alive_count);
  claim_.held_.push_back({&entry, hold});
}

// Nobody waits for a value that is on its way: writing the same bytes twice does no harm.
bool Transaction::attach(Entry& holder, std::uintptr_t slot, std::uintptr_t device_value) {
  auto* known = index().attachments().around(slot).at_or_below;
  if (!known || known->address != slot) {
    index().attachments().insert(slot, {device_value, false});
    holder.has_attachments = true;
  } else if (known->value.device_value == device_value && known->value.has_landed) {
    return false;
  } else {
    known->value = {device_value, false};
  }
  claim_.attaching_.push_back({&holder, slot, device_value});
  return true;
}

// Two constructs that are both short of memory must not wait for each other.
[[gnu::noinline]] bool Transaction::wait_for_memory() {
  claim_.is_short_of_memory_ = true;
  table_.monitor_.notify_all();
  bool some_had_memory = false;
  // The list may grow while this waits.
  for (std::size_t i = 0; i < table_.claims_.size(); ++i) {
    Claim& other = *table_.claims_[i];
    if (&other == &claim_) continue;
    some_had_memory |= other.frees_memory_ || other.is_releasing_;
    for (const auto run = other.run_;
         other.run_ == run && other.frees_memory_ && !other.is_short_of_memory_;)
      wait_for_progress(other);
    while (other.is_releasing_.load(std::memory_order_acquire)) unlocked(sched_yield);
  }
  claim_.is_short_of_memory_ = false;
  return some_had_memory;
}

void Transaction::announce_uploads(UploadMark mark, bool downloads_directly) {
  claim_.stage_ = mark.is_reached() ? Claim::Stage::uploaded : Claim::Stage::uploading;
  claim_.upload_mark_ = mark;
  claim_.downloads_directly_ = downloads_directly;
  table_.monitor_.notify_all();
}

void Transaction::close(Entry& entry) {
  if (entry.state == Entry::State::closing) return;
  entry.state = Entry::State::closing;
  entry.owner = &claim_;
  claim_.closing_.push_back(&entry);
  claim_.frees_memory_ = true;
}

void Transaction::release_holds() {
  for (const auto& [holder, slot, device_value] : claim_.attaching_) {
    if (holder->state == Entry::State::erased) continue;
    Attachment& attachment = index().attachments().around(slot).at_or_below->value;
    attachment.has_landed |= attachment.device_value == device_value;
  }
  for (const auto [entry, hold] : claim_.held_) {
    if (is_created_here(*entry)) {
      entry->state = Entry::State::settled;
      entry->owner = nullptr;
    }
    if (hold == Hold::reference) {
      --entry->region_count;
      if (!entry->is_referenced()) close(*entry);
    } else if (--entry->keep_alive_count == 0 && entry->state == Entry::State::erased) {
      claim_.removed_.push_back(entry);
    }
  }
  claim_.attaching_.clear();
  claim_.held_.clear();
}

void Transaction::erase_closing() {
  // From the end, since the index shifts what lies above an entry.
  for (Entry* entry : std::views::reverse(claim_.closing_)) erase(*entry);
  claim_.closing_.clear();
}

void Transaction::retire() {
  erase_closing();
  claim_.place_.lane = nullptr;
  ++claim_.run_;
  table_.freeing_retirements_ += claim_.frees_memory_;
  claim_.stage_ = Claim::Stage::preparing;
  claim_.downloads_directly_ = claim_.frees_memory_ = false;
  table_.monitor_.notify_all();
}

void Transaction::erase(Entry& entry) {
  entry.state = Entry::State::erased;
  entry.owner = nullptr;
  index().erase(entry);
  // Otherwise the last to keep it alive takes it over.
  if (entry.keep_alive_count == 0) claim_.removed_.push_back(&entry);
}

void Transaction::force_unmap(Entry& entry) {
  entry.data_count = entry.hold_count = 0;
  entry.origin = Entry::Origin::map_clause;
  if (!entry.is_referenced() && entry.state != Entry::State::closing) erase(entry);
}

void Transaction::abandon_constructs() {
  for (Claim* claim : table_.claims_) claim->frees_memory_ = claim->is_releasing_ = false;
  index().for_each([&](Entry& entry) {
    const bool is_half_made = entry.owner && entry.owner->stage_ != Claim::Stage::uploaded;
    entry.region_count = entry.keep_alive_count = 0;
    entry.state = Entry::State::settled;
    entry.owner = nullptr;
    if (is_half_made || !entry.is_referenced()) erase(entry);
  });
}

void Transaction::park() {
  claim_.attendance_ = Claim::Attendance::parked;
  table_.monitor_.notify_all();
}

Transaction::Unparked Transaction::try_unpark(Claim& claim) {
  const std::lock_guard lock(claim.table_.monitor_);
  switch (std::exchange(claim.attendance_, Claim::Attendance::attended)) {
    case Claim::Attendance::parked:
      return Unparked::taken;
    case Claim::Attendance::finished:
      return Unparked::retired_by_another;
    default:
      return Unparked::attended_by_another;
  }
}

}  // namespace baton
