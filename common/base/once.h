// Process-wide state that is made on first use.
#pragma once

#include <pthread.h>

namespace baton {

// Calls the lambda once and gives what its result points to, which is never destroyed: programs
// offload from destructors. A function's own static would not do. If another thread is initialising
// one during fork, the child waits for it for ever, whereas pthread_once starts again.
template <class Make>
auto& made_once(Make make) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit decltype(make()) made = nullptr;
  pthread_once(&once, [] { made = Make()(); });
  return *made;
}

}  // namespace baton
