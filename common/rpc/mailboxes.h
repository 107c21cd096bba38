// The pinned memory through which one image's RPC client and the host talk, as LLVM lays it out.
//
// It has a row of ports. A wave takes a free one for each request. A port has two words, of which
// each side writes one: while they are equal the device owns the port's packets, and otherwise the
// host does. A side hands the packets over by inverting its own word, with release order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace baton::rpc {

// What one lane sends or receives in one step.
using Packet = std::array<std::uint64_t, 8>;

struct Header {
  std::uint64_t active_lanes;
  std::uint32_t opcode;
};
static_assert(sizeof(Header) == 16);

// The layouts of the client, each named after the first LLVM to have it.
enum class Dialect : std::uint8_t { llvm19, llvm20, llvm23 };

// The first holds the address of LLVM 19's client. The second is a later client itself.
inline constexpr std::array<std::string_view, 2> client_symbols = {"__llvm_libc_rpc_client",
                                                                   "__llvm_rpc_client"};

std::optional<Dialect> dialect_of(std::string_view symbol, std::size_t size);

// Also the start of the structure that LLVM 23's callbacks read; see PortState.
struct Mailboxes {
  std::uint32_t port_count = 0;
  std::byte* doorbell = nullptr;  // Stays zero, which tells the client not to ring it.
  const std::uint32_t* device_words = nullptr;
  std::uint32_t* host_words = nullptr;
  const Header* headers = nullptr;
  Packet* packets = nullptr;  // For each port, one for each lane.

  static std::uint32_t max_ports(Dialect dialect);
  static std::size_t size_for(std::uint32_t port_count, std::uint32_t lanes);

  // Lays the ports out in that many bytes, all free.
  static Mailboxes create(std::byte* memory, std::uint32_t port_count);

  // What the image's client must hold.
  std::vector<std::uint64_t> client(Dialect dialect) const;

  // Lists the ports that the host owns.
  void find_requests(std::vector<std::uint32_t>& ports) const;

  // The same, but false, and no crash, if the memory has been unmapped.
  bool try_find_requests(std::vector<std::uint32_t>& ports) const;
};

// The device writes this memory too. ThreadSanitizer cannot see how a device orders its accesses,
// so it is not shown the host's either.
template <class Word>
__attribute__((no_sanitize("thread"))) Word load_shared(const Word& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

template <class Word>
__attribute__((no_sanitize("thread"))) void store_shared(Word& word, Word value) {
  __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}

}  // namespace baton::rpc
