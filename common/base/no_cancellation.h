// Defers pthread_cancel for as long as it lives. A thread that ended inside the runtime would
// leave work in flight and locks taken, so it ends at its next cancellation point outside.
#pragma once

#include <pthread.h>

namespace baton {

class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  ~NoCancellation() { pthread_setcancelstate(previous_, nullptr); }
  NoCancellation(const NoCancellation&) = delete;

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace baton
