// The times of a queue's latest batches, for Queue::times.
#pragma once

#include "plugins/shared/submissions.h"

namespace baton {

class RecentTimes {
 public:
  void keep(v2::Ticket ticket, const v2::BatchTimes& times) {
    kept_.resize(max_batches_in_flight);
    kept_[ticket.number % kept_.size()] = {ticket, times};
  }

  v2::BatchTimes find(v2::Ticket ticket) const {
    if (kept_.empty()) return {};
    const auto& [owner, times] = kept_[ticket.number % kept_.size()];
    return owner == ticket ? times : v2::BatchTimes{};
  }

 private:
  std::vector<std::pair<v2::Ticket, v2::BatchTimes>> kept_;
};

}  // namespace baton
