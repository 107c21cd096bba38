// Scenarios for the real ROCr on the simulated kernel driver. test/kfd says what each must lead to.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "test/sim/machine.h"

namespace baton::test {
namespace {

SCENARIO(blocked_ring_holds_up_only_itself) {
  int* device = machine.on_device();
  int* results = machine.pinned();
  const hsa_signal_t gate = new_signal();
  machine.download(results, device, {gate});
  const hsa_signal_t behind = machine.download(results + 1, device);
  // Uploads and kernels have rings of their own.
  wait_for(machine.upload(device, machine.pinned(6)));
  machine.run(machine.dispatch("add_one", device, device));
  REQUIRE(hsa_signal_load_scacquire(behind) == 1);
  hsa_signal_store_screlease(gate, 0);
  wait_for(behind);
  REQUIRE(results[0] == 7 && results[1] == 7);
}

SCENARIO(use_scratch) {
  int* result = machine.pinned();
  machine.run(machine.dispatch("index_scratch", result, machine.pinned(0)));
  REQUIRE(*result == 1);
}

// Larger than what ROCr leaves with a queue, so it is lent anew for each dispatch.
SCENARIO(use_large_scratch_three_times) {
  for (int round = 0; round < 3; ++round) {
    int* result = machine.pinned();
    Dispatch packet = machine.dispatch("index_scratch", result, machine.pinned(0));
    packet.private_segment_size = 16 << 10;
    machine.run(packet);
    REQUIRE(*result == 1);
  }
}

SCENARIO(fill_and_read_back) {
  int* device = machine.on_device();
  int* result = machine.pinned();
  OK(hsa_amd_memory_fill(device, 5, kPage / sizeof(int)));
  OK(hsa_memory_copy(result, device + 9, sizeof(int)));
  REQUIRE(*result == 5);
}

SCENARIO(unknown_ioctl) {
  uint64_t argument = 0;
  ioctl(open("/dev/kfd", O_RDWR), _IOWR('K', 0x7f, uint64_t), &argument);
}

SCENARIO(unknown_aql_packet) {
  Dispatch packet = machine.add_one();
  packet.header = make_header(HSA_PACKET_TYPE_AGENT_DISPATCH);
  machine.run(packet);
}

// The simulated HSA library, which this program links, lacks the function.
SCENARIO(unknown_sdma_packet) {
  const auto copy_rectangle = reinterpret_cast<decltype(&hsa_amd_memory_async_copy_rect)>(
      dlsym(RTLD_DEFAULT, "hsa_amd_memory_async_copy_rect"));
  const hsa_pitched_ptr_t from{machine.pinned(), 64, kPage};
  const hsa_pitched_ptr_t to{machine.on_device(), 64, kPage};
  const hsa_dim3_t origin{0, 0, 0};
  const hsa_dim3_t size{16, 2, 1};
  const hsa_signal_t done = new_signal();
  OK(copy_rectangle(&to, &origin, &from, &origin, &size, machine.gpu, hsaHostToDevice, 0, nullptr,
                    done));
  wait_for(done);
}

}  // namespace
}  // namespace baton::test
