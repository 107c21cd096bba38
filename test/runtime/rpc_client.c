// Has a weak RPC client, as LLVM's device runtime may leave behind, but of an unknown layout.
// With an argument it calls the host, whose first step is to read the client's inbox.
#include "test/programs/check.h"

#pragma omp begin declare target
__attribute__((weak)) struct {
  unsigned port_count;
  volatile unsigned* inbox;
} __llvm_rpc_client;
#pragma omp end declare target

int main(int argc, char** argv) {
  unsigned result = 0;
#pragma omp target map(from : result)
  result = argc > 1 ? *__llvm_rpc_client.inbox : ON_DEVICE;
  CHECK_EQUAL(result, 1);
  return pass();
}
