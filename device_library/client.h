// A client of LLVM's RPC protocol for AMD GPUs, in the layout of LLVM number BATON_DIALECT: 19, 20
// (up to 22) or 23. That release's own libomptarget can therefore serve it as well as Baton.
//
// All lanes of a wave that are active when a port opens take every step together, so every loop
// here and in the callers ends on a condition that is the same for them all.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  max_ports = BATON_DIALECT >= 23 ? 16384 : 4096,
  first_opcode = BATON_DIALECT >= 20 ? 'c' << 24 : 0,
  packet_words = 8,
};

struct Header {
  uint64_t active_lanes;
  uint32_t opcode;
};

// The host fills this in when it loads the image. The pointers lead to pinned host memory.
struct Client {
  uint32_t port_count;
#if BATON_DIALECT >= 23
  void* doorbell;
#endif
  uint32_t* host_words;
  uint32_t* device_words;
  struct Header* headers;
  uint64_t (*packets)[packet_words];
  uint32_t locks[max_ports / 32];
};

#if BATON_DIALECT >= 20
#define client __llvm_rpc_client
[[gnu::weak, gnu::visibility("protected")]] struct Client client;
#else
static struct Client client;
[[gnu::visibility("protected")]] void* __llvm_libc_rpc_client = &client;
#endif

// While a port's two words are equal the device owns its packets, and otherwise the host does.
struct Port {
  uint32_t index;
  uint32_t device_word;
  uint64_t* packet;  // This lane's.
};

static inline uint64_t lanes_where(bool condition) {
  enum { not_equal = 33 };
  return __builtin_amdgcn_uicmp(condition, 0, not_equal);
}

static inline uint32_t lane_number(void) {
  return __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0));
}

static inline uint32_t load_word(const uint32_t* word) {
  return __builtin_amdgcn_readfirstlane(__atomic_load_n(word, __ATOMIC_RELAXED));
}

// False under a runtime that does not know this client. Volatile, or the compiler would run a
// constructor that prints ahead of time, and find no server.
static inline bool has_server(void) { return *(volatile uint32_t*)&client.port_count != 0; }

// Every lane sets the bit, and the wave has the lock if one of them found it clear.
static inline bool try_lock(uint32_t index) {
  const uint32_t bit = 1U << index % 32;
  const uint32_t before = __scoped_atomic_fetch_or(&client.locks[index / 32], bit, __ATOMIC_ACQUIRE,
                                                   __MEMORY_SCOPE_DEVICE);
  return lanes_where((before & bit) == 0) != 0;
}

// Only one lane may clear the bit: before a second one did, another wave might have set it.
static inline void unlock(uint32_t index) {
  const uint32_t lane = lane_number();
  const uint32_t bit =
      lane == (uint32_t)__builtin_amdgcn_readfirstlane(lane) ? 1U << index % 32 : 0;
  __scoped_atomic_fetch_and(&client.locks[index / 32], ~bit, __ATOMIC_RELEASE,
                            __MEMORY_SCOPE_DEVICE);
  __builtin_amdgcn_wave_barrier();
}

// A port whose lock is free may still hold another wave's last packet for the host.
static inline struct Port open_port(uint32_t request) {
  for (uint32_t index = 0;; index = index + 1 < client.port_count ? index + 1 : 0) {
    if (!try_lock(index)) continue;
    const uint32_t device_word = load_word(&client.device_words[index]);
    if (device_word == load_word(&client.host_words[index])) {
      __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
      client.headers[index].active_lanes = lanes_where(true);
      client.headers[index].opcode = first_opcode + request;
      const uint32_t slot = index * __builtin_amdgcn_wavefrontsize() + lane_number();
      return (struct Port){index, device_word, client.packets[slot]};
    }
    unlock(index);
  }
}

static inline void close_port(const struct Port* port) { unlock(port->index); }

// Hands the packets to the host, and waits until they are back: as they were, or with an answer.
static inline void exchange(struct Port* port) {
  // LLVM's servers do not clear the words, so both may start with any value.
  port->device_word = !port->device_word;
  __builtin_amdgcn_wave_barrier();
  __atomic_store_n(&client.device_words[port->index], port->device_word, __ATOMIC_RELEASE);
  while (load_word(&client.host_words[port->index]) != port->device_word)
    __builtin_amdgcn_s_sleep(2);
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
}

// Sends a length and that many bytes, of which those after the first `readable` are zero. Packets
// are written in whole words, since every store crosses the link to the host.
static inline void send_bytes(struct Port* port, const void* data, size_t size, size_t readable) {
  const unsigned char* bytes = data;
  port->packet[0] = size;
  size_t sent = 0;
  size_t first_word = 1;
  do {
#pragma nounroll
    for (size_t word = first_word; word < packet_words && sent < size; ++word) {
      uint64_t value = 0;
#pragma nounroll
      for (int shift = 0; shift < 64; shift += 8, ++sent)
        if (sent < size && sent < readable) value |= (uint64_t)bytes[sent] << shift;
      port->packet[word] = value;
    }
    first_word = 0;
    exchange(port);
  } while (lanes_where(sent < size) != 0);
}
