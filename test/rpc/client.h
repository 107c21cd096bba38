// An RPC client for one lane, in plain C, so that it also runs as the simulated NVIDIA GPU's x86-64
// twin. It shares nothing with the device library. The image gets a client of LLVM 19's and one of
// LLVM 23's, and `connect_as` chooses between them.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Clang 19 has no such orders for NVIDIA, whose code only has to link here.
#ifdef __NVPTX__
enum { ACQUIRE = __ATOMIC_RELAXED, RELEASE = __ATOMIC_RELAXED };
#else
enum { ACQUIRE = __ATOMIC_ACQUIRE, RELEASE = __ATOMIC_RELEASE };
#endif

#pragma omp begin declare target

struct Ports {
  uint32_t* inbox;
  uint32_t* outbox;
  struct {
    uint64_t lanes;
    uint32_t opcode;
  }* header;
  uint64_t* packet;
};

struct Client19 {
  uint32_t port_count;
  struct Ports ports;
  uint32_t locks[128];
} client19;
void* __llvm_libc_rpc_client = &client19;

struct Client23 {
  uint32_t port_count;
  const uint64_t* doorbell;
  struct Ports ports;
  uint32_t locks[512];
} __llvm_rpc_client;

// The first port, which nobody else uses.
struct Connection {
  struct Ports at;
  uint32_t libc_base;
  int has_just_received;
};

static struct Connection connect_as(int version) {
  if (version == 19) return (struct Connection){client19.ports, 0};
  return (struct Connection){__llvm_rpc_client.ports, 0x63000000};
}

// Waits until the packet is the device's.
static uint64_t* own(struct Connection* to) {
  while (__atomic_load_n(to->at.inbox, ACQUIRE) != *to->at.outbox) continue;
  return to->at.packet;
}

static void hand_over(struct Connection* to) {
  __atomic_store_n(to->at.outbox, !*to->at.outbox, RELEASE);
  to->has_just_received = 0;
}

static void begin_opcode(struct Connection* to, uint32_t opcode) {
  own(to);
  to->at.header->lanes = 1;
  to->at.header->opcode = opcode;
}

static void begin(struct Connection* to, uint32_t number) {
  begin_opcode(to, to->libc_base + number);
}

static void send_words(struct Connection* to, uint64_t first, uint64_t second, uint64_t third) {
  uint64_t* packet = own(to);
  packet[0] = first, packet[1] = second, packet[2] = third;
  hand_over(to);
}

static const uint64_t* receive(struct Connection* from) {
  if (from->has_just_received) hand_over(from);
  from->has_just_received = 1;
  return own(from);
}

[[gnu::noinline]] static void send_bytes(struct Connection* to, const char* bytes, size_t size) {
  uint64_t* packet = own(to);
  packet[0] = size;
  for (size_t i = 0; i < size; ++i) {
    if ((i + 8) % 64 == 0) hand_over(to), own(to);
    ((char*)packet)[(i + 8) % 64] = bytes[i];
  }
  hand_over(to);
}

[[gnu::noinline]] static void send_text(struct Connection* to, const char* text) {
  size_t size = 0;
  while (((const volatile char*)text)[size++] != '\0') continue;
  send_bytes(to, text, size);
}

[[gnu::noinline]] static size_t receive_bytes(struct Connection* from, char* bytes) {
  const uint64_t* packet = receive(from);
  const size_t size = packet[0];
  for (size_t i = 0; i < size; ++i) {
    if ((i + 8) % 64 == 0) receive(from);
    bytes[i] = ((const char*)packet)[(i + 8) % 64];
  }
  return size;
}

// A request of one packet each way.
[[gnu::noinline]] static int64_t call(struct Connection* to, uint32_t number, uint64_t first,
                                      uint64_t second, uint64_t third) {
  begin(to, number);
  send_words(to, first, second, third);
  return *receive(to);
}

#pragma omp end declare target
