// The address space of one GPU, for the length of one packet.
#pragma once

#include <array>
#include <vector>

#include "sim/kfd/buffers.h"

namespace baton::sim::kfd {

// Thrown when a ring touches an address that its GPU cannot reach.
struct PageFault {
  uint64_t address;
};

// Remembers what it has translated and keeps that alive, as a GPU's TLB does. For one thread.
class GpuView : public gfx9::Memory {
 public:
  explicit GpuView(int gpu) : gpu_(gpu) {}

  gfx9::Region translate(uint64_t address, gfx9::Access access) override;

  // The bytes from the address to the end of whatever holds it. Throws PageFault.
  std::span<std::byte> bytes_from(uint64_t address, gfx9::Access access);

  // An object, to be written unless T is const. Throws PageFault.
  template <typename T>
  T& at(uint64_t address) {
    const auto bytes =
        bytes_from(address, std::is_const_v<T> ? gfx9::Access::read : gfx9::Access::write);
    if (bytes.size() < sizeof(T)) throw PageFault{address + bytes.size()};
    return *reinterpret_cast<T*>(bytes.data());
  }

  void forget();

 private:
  int gpu_;
  std::array<std::vector<Reach>, 3> known_;  // By gfx9::Access.
};

}  // namespace baton::sim::kfd
