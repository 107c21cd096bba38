// Preloaded by `baton check`. The checker works through faults and single steps, and either ends
// the process in a thread that blocks its signal. So no thread can block those two.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) {
  static __typeof__(pthread_sigmask)* _Atomic next;
  if (!next) next = (__typeof__(pthread_sigmask)*)dlsym(RTLD_NEXT, "pthread_sigmask");
  if (!set || how == SIG_UNBLOCK) return next(how, set, old);
  sigset_t others = *set;
  sigdelset(&others, SIGSEGV);
  sigdelset(&others, SIGTRAP);
  return next(how, &others, old);
}

EXPORT int sigprocmask(int how, const sigset_t* set, sigset_t* old) {
  const int error = pthread_sigmask(how, set, old);
  if (error != 0) errno = error;
  return error == 0 ? 0 : -1;
}
