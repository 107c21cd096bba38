// The point in a queue at which a job's uploads have landed. Any thread may wait for it, for as
// long as that job's object lives, and does not wait for the kernel that follows.
#pragma once

#include "baton/v2/plugin.h"

namespace baton {

struct UploadMark {
  v2::Queue* queue = nullptr;  // Null if there is nothing to wait for.
  v2::Ticket ticket;

  bool is_reached() const { return !queue; }
  Result<> wait() const { return queue ? queue->wait_for_uploads(ticket) : Result<>(); }
};

}  // namespace baton
