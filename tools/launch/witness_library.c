// Preloaded into scripts, which may change the environment before they start the real program.
// Whenever offload code registers itself, this notes which runtime it reached, and passes the call
// on. tools/launch/witness.h reads the notes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

typedef void Register(void* descriptor);

// The descriptor lies in the calling library. If that was opened with RTLD_LOCAL, its runtime is
// found only through it.
static Register* find_runtimes_function(void* descriptor) {
  void* function = dlsym(RTLD_NEXT, "__tgt_register_lib");
  Dl_info caller;
  if (function || !dladdr(descriptor, &caller)) return (Register*)function;
  void* library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return NULL;
  function = dlsym(library, "__tgt_register_lib");
  dlclose(library);
  return (Register*)function;
}

static struct iovec with_final_zero(const char* text) {
  return (struct iovec){(void*)text, strlen(text) + 1};
}

// One write, so that the notes of several processes do not mix.
static void write_note(const char* runtime) {
  const char* log = getenv("BATON_WITNESS_LOG");
  const int file = log ? open(log, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return;
  const char* folders = getenv("LD_LIBRARY_PATH");
  const struct iovec note[] = {with_final_zero(program_invocation_name), with_final_zero(runtime),
                               with_final_zero(folders ? folders : "")};
  while (writev(file, note, 3) < 0 && errno == EINTR) continue;
  close(file);
}

__attribute__((visibility("default"))) void __tgt_register_lib(void* descriptor) {
  Register* function = find_runtimes_function(descriptor);
  if (!function) return;
  Dl_info runtime;
  if (dladdr((void*)function, &runtime)) write_note(runtime.dli_fname);
  function(descriptor);
}
