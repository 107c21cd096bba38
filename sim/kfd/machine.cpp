#include "sim/kfd/machine.h"

#include <ctime>
#include <string>

#include "sim/core/choices.h"
#include "sim/core/settings.h"

namespace baton::sim::kfd {
namespace {

constexpr GpuModel kModels[] = {
    {"gfx90a", gfx9::Processor::gfx90a, 90010, 0x740c, 1, 8, 104},
    {"gfx942", gfx9::Processor::gfx942, 90402, 0x74a1, 8, 32, 304},
};
constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;

GpuModel choose_model() {
  const std::string& name = settings().arch;
  // The simulated CUDA driver shares the setting.
  if (name.empty() || name.starts_with("sm_")) return kModels[0];
  std::string names;
  for (const GpuModel& model : kModels) {
    if (name == model.name) return model;
    names.append(names.empty() ? "" : " or ").append(model.name);
  }
  reject_setting("BATON_SIM_ARCH", names + " to the simulated kernel driver");
}

}  // namespace

const Machine& machine() {
  static const Machine instance{.model = choose_model(),
                                .gpu_count = settings().device_count,
                                .has_svm = !seed_has("locks by userptr"),
                                .has_large_bar = !seed_has("a small BAR"),
                                .has_link_atomics = !seed_has("no atomics on the link", 3),
                                .interface_minor = seed_has("an old kernel", 3) ? 11U : 14U};
  return instance;
}

int find_gpu(uint32_t id) {
  const uint32_t gpu = id - kFirstGpuId;
  return gpu < static_cast<uint32_t>(machine().gpu_count) ? static_cast<int>(gpu) : -1;
}

uint64_t host_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * kNanosecondsPerSecond + now.tv_nsec;
}

uint64_t gpu_ticks(uint64_t nanoseconds) {
  return nanoseconds / (kNanosecondsPerSecond / gfx9::kRealTimeClockHertz);
}

}  // namespace baton::sim::kfd
