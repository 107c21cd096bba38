#include "sim/kfd/gpu_view.h"

namespace baton::sim::kfd {

gfx9::Region GpuView::translate(uint64_t address, gfx9::Access access) {
  std::vector<Reach>& known = known_.at(static_cast<size_t>(access));
  for (const Reach& reach : known) {
    if (address - reach.region.base < reach.region.size) return reach.region;
  }
  return known.emplace_back(buffers().reach(gpu_, address, access)).region;
}

std::span<std::byte> GpuView::bytes_from(uint64_t address, gfx9::Access access) {
  const gfx9::Region region = translate(address, access);
  if (region.size == 0) throw PageFault{address};
  return std::span(region.host, region.size).subspan(address - region.base);
}

void GpuView::forget() {
  for (std::vector<Reach>& known : known_) known.clear();
}

}  // namespace baton::sim::kfd
