#include "tools/report/trace.h"

#include <algorithm>

namespace baton::tools {
namespace {

void add_up_to_largest(std::uint64_t& sum, std::uint64_t more) {
  sum += std::min(more, UINT64_MAX - sum);
}

}  // namespace

void Totals::operator+=(const Totals& more) {
  for (const auto sum :
       {&Totals::calls, &Totals::nanoseconds, &Totals::waits, &Totals::bytes_to,
        &Totals::bytes_from, &Totals::bytes_staged, &Totals::allocations, &Totals::device_events,
        &Totals::kernels, &Totals::kernel_time, &Totals::copy_time, &Totals::bytes_timed,
        &Totals::overhead, &Totals::idle_before, &Totals::untimed})
    add_up_to_largest(this->*sum, more.*sum);
}

void LaunchShapes::operator+=(const LaunchShapes& more) {
  teams += more.teams;
  threads += more.threads;
  dynamic_shared += more.dynamic_shared;
}

void Trace::Gaps::operator+=(const Gaps& more) {
  count += more.count;
  total += more.total;
  if (more.longest <= longest) return;
  longest = more.longest;
  start_of_longest = more.start_of_longest;
  site_that_ended_longest = more.site_that_ended_longest;
}

}  // namespace baton::tools
