// Threads that Baton starts for itself.
#pragma once

#include <pthread.h>

#include <csignal>
#include <cstring>

#include "baton/result.h"

namespace baton {

// Calls `method` of `object` on a new thread, which the caller must join or detach. The program's
// signals are for its own threads, so this one takes only those that it causes.
template <auto method, class Object>
Result<pthread_t> start_own_thread(const char* name, Object& object) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPIPE})
    sigdelset(&blocked, own);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const auto run = [](void* self) -> void* {
    (static_cast<Object*>(self)->*method)();
    return nullptr;
  };
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, run, &object);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) return fail("{}", std::strerror(error));
  pthread_setname_np(thread, name);
  return thread;
}

}  // namespace baton
