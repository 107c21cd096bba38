// Turns faults on the checker's pages into judged accesses, and passes all others on.
#pragma once

#include "runtime/observe/check/kernels.h"

namespace baton::observe::check {

// Puts the handlers in front of the program's, which may have replaced them. Hold the Lock.
void catch_faults();

// What the calling thread is doing with device memory. Other threads that fault while a kernel runs
// are taken for its helpers.
struct ThreadWork {
  const Kernel* kernel = nullptr;
  bool is_copying = false;
};

[[gnu::tls_model("initial-exec")]] constinit inline thread_local ThreadWork thread_work;

}  // namespace baton::observe::check
