#include "runtime/table/holdings.h"

namespace baton {

void Holdings::hold(Locked& table, Entry& entry, Hold hold) {
  if (!table.first_visit(entry, hold == Hold::use ? Visit::use : Visit::pin)) return;
  table.hold(entry, hold);
  adopt(entry, hold);
}

void Holdings::announce(Locked& table) {
  if (!std::exchange(is_announced_, true)) table.announce(construct_);
}

void Holdings::mark_pending(Locked& table, Entry& entry) {
  announce(table);
  entry.pending = &construct_;
  table.update_openness(entry);
}

void Holdings::mark_closing(Locked& table, Entry& entry) {
  if (std::exchange(entry.is_closing, true)) return;
  mark_pending(table, entry);
  closing_.push_back(&entry);
}

bool Holdings::release_without_lock() {
  while (!held_.empty() && MappingTable::try_release(*held_.back().entry, held_.back().hold))
    held_.pop_back();
  return held_.empty() && !is_announced_;
}

void Holdings::release_holds(Locked& table) {
  for (const auto& [entry, hold] : held_) {
    if (entry->pending == &construct_ && !entry->is_closing) {
      entry->pending = nullptr;
      table.update_openness(*entry);
    }
    table.release(*entry, hold);
    if (hold == Hold::use && !entry->is_erased && !entry->is_referenced())
      mark_closing(table, *entry);
  }
  held_.clear();
}

void Holdings::retire(Locked& table) {
  for (Entry* entry : closing_) {
    if (construct_.observer) [[unlikely]]
      construct_.observer->erasing(*entry);
    table.erase(*entry);
  }
  closing_.clear();
  if (std::exchange(is_announced_, false)) table.withdraw(construct_);
}

}  // namespace baton
