// An exception would cross the C interface and abort without a cause. This file is only for
// libraries that carry their own libstdc++, whose handler is not the program's.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <new>

namespace baton {
namespace {

[[gnu::constructor]] void end_with_a_message_when_host_memory_runs_out() {
  std::set_new_handler([] {
    std::fputs(
        "baton: error: out of host memory for the runtime's own records; check the job's memory "
        "limit, and whether a construct names far more sections than intended\n",
        stderr);
    _exit(EXIT_FAILURE);
  });
}

}  // namespace
}  // namespace baton
