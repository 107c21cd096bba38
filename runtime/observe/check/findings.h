// What the checker has found, and the places and names that it refers to. Hold the Lock.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "common/base/check_log.h"
#include "runtime/observe/site.h"

namespace baton::observe::check {

using check_log::Kind;

// The data that a finding is about. Its pointers last as long as the process.
struct Subject {
  const std::string* name = nullptr;
  const Place* mapped_at = nullptr;
  std::uint32_t device = 0;
  std::size_t size = 0;
};

struct Finding {
  Kind kind;
  const Place* place;
  Subject subject;
  std::int64_t begin = 0;  // The bytes concerned, counted from the subject's start.
  std::int64_t end = 0;
  const Place* related = nullptr;
  std::uint64_t detail = 0;
  std::uint64_t launch = 0;  // If not 0, repeats within this launch are not counted.
};

class Findings {
 public:
  // Starts a log in the folder, and forgets all findings so far.
  Result<> open(const std::string& folder);

  // In a forked child, whose first finding starts a log of its own.
  void leave_parents_log();

  void add(const Finding& finding);

  // Whether the like of it has been added at all, and whether within its launch.
  bool knows(const Finding& finding) const { return known_.contains(key_of(finding)); }
  bool is_repeat(const Finding& finding) const;

  const Place* place_of(const Site& site);
  const std::string* name_of(const char* record);
  const std::string* keep(std::string text) { return &*texts_.insert(std::move(text)).first; }

 private:
  using Key = std::tuple<Kind, const Place*, const std::string*, const Place*>;

  struct Known {
    check_log::Record* record;  // Null if it did not fit.
    std::uint64_t launch;
  };

  static Key key_of(const Finding& finding) {
    return {finding.kind, finding.place, finding.subject.name, finding.subject.mapped_at};
  }
  check_log::Record* append(const Finding& finding);
  void forget_closed_libraries();

  std::string folder_;
  std::byte* log_ = nullptr;
  std::map<Key, Known> known_;

  std::deque<Place> places_;
  std::set<std::string> texts_;
  std::uint64_t epoch_ = 0;  // The registry's, for which these two hold.
  std::map<std::tuple<const void*, const void*, const void*>, const Place*> places_by_site_;
  std::map<const char*, const std::string*> names_by_record_;
};

Findings& findings();

// After a mistake that the program cannot survive.
[[noreturn]] void stop_program();

}  // namespace baton::observe::check
