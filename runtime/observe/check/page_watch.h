// Chooses which of a CPU kernel's accesses the checker gets to see. Hold the Lock.
//
// A page is armed, which is to say protected, if an access to it could be a mistake: it has unset
// or stale bytes, or lies at a section's end. The first access to such a page is judged. The page
// may then stay armed for some more, each of which runs as a single step.
//
// A step takes some 20 us, and finding stale bytes means comparing whole sections. So both have a
// budget, which covers a small program entirely, and then grows with the number of launches.
#pragma once

#include "runtime/observe/check/kernels.h"

namespace baton::observe::check {

class PageWatch {
 public:
  // For a section that has been given its role.
  void adopt(const std::shared_ptr<Section>& section);

  void before_kernel(const Kernel& kernel);
  void after_kernel(const Kernel& kernel);

  // For a copy, or the checker itself. The next kernel arms the pages again.
  void open_for_host(const std::shared_ptr<Section>& section, Range range);
  void open_all(Section& section) { open(section, section.usable); }

  // A kernel's access to a page has been judged, and is to go ahead. True if the page is open for
  // that access alone, so that `close_after_step` must follow.
  bool let_through(Section& section, Range page, bool is_worth_steps);
  void close_after_step(Range page);

  void spend_step();

 private:
  bool may_scan(Section& section, const Kernel& kernel);
  void arm_unset_pages(Section& section);
  void arm_stale_pages(Section& section);
  void arm_ends(Section& section);
  void arm_if_unused(Section& section);
  void arm_suspect(Section& section, const RangeSet& pages);
  void arm(Section& section, Range pages);
  void open(Section& section, Range pages);

  std::int64_t steps_ = 20'000;
  std::size_t scan_bytes_ = std::size_t{2} << 30;
  std::map<const Section*, std::weak_ptr<Section>> opened_;  // Since the last kernel began.
  std::vector<std::byte> host_bytes_;
};

PageWatch& page_watch();

}  // namespace baton::observe::check
