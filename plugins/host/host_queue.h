// Runs each batch on the caller, inside `submit`. So whoever has a ticket has nothing to wait for.
#pragma once

#include "baton/v2/plugin.h"
#include "plugins/shared/recent_times.h"

namespace baton::host {

class HostQueue final : public v2::Queue {
 public:
  Result<v2::Ticket> submit(const v2::Batch& batch) override;
  Result<bool> poll(v2::Ticket /*ticket*/) override { return true; }
  Result<> wait(v2::Ticket /*ticket*/) override { return {}; }
  Result<> wait_for_uploads(v2::Ticket /*ticket*/) override { return {}; }
  v2::BatchTimes times(v2::Ticket ticket) override { return times_.find(ticket); }
  void* native_handle() override { return this; }

 private:
  v2::Ticket latest_;
  RecentTimes times_;
};

}  // namespace baton::host
