#include "common/rpc/mailboxes.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace baton::rpc {
namespace {

constexpr std::size_t doorbell_bytes = 64;

// A client is its port count, its pointers, and a lock bit for each port that it could have.
std::size_t client_bytes(Dialect dialect) {
  const std::size_t pointers = dialect == Dialect::llvm23 ? 5 : 4;
  return (1 + pointers) * sizeof(std::uint64_t) + Mailboxes::max_ports(dialect) / 8;
}

std::size_t offset_of_packets(std::uint32_t port_count) {
  return doorbell_bytes + port_count * (2 * sizeof(std::uint32_t) + sizeof(Header));
}

// A system call fails where a plain read would crash. The raw one is also unseen by sanitizers.
bool copy_if_mapped(void* to, const void* from, std::size_t size) {
  const int file = memfd_create("baton-rpc", MFD_CLOEXEC);
  if (file < 0) return false;
  const auto whole = static_cast<ssize_t>(size);
  const bool is_copied =
      syscall(SYS_write, file, from, size) == whole && pread(file, to, size, 0) == whole;
  close(file);
  return is_copied;
}

}  // namespace

std::optional<Dialect> dialect_of(std::string_view symbol, std::size_t size) {
  if (symbol == client_symbols[0])
    return size == sizeof(void*) ? std::optional(Dialect::llvm19) : std::nullopt;
  for (const Dialect dialect : {Dialect::llvm20, Dialect::llvm23})
    if (size == client_bytes(dialect)) return dialect;
  return std::nullopt;
}

std::uint32_t Mailboxes::max_ports(Dialect dialect) {
  return dialect == Dialect::llvm23 ? 16384 : 4096;
}

std::size_t Mailboxes::size_for(std::uint32_t port_count, std::uint32_t lanes) {
  return offset_of_packets(port_count) + std::size_t{port_count} * lanes * sizeof(Packet);
}

Mailboxes Mailboxes::create(std::byte* memory, std::uint32_t port_count) {
  std::fill_n(memory, offset_of_packets(port_count), std::byte{});
  auto* words = reinterpret_cast<std::uint32_t*>(memory + doorbell_bytes);
  return {.port_count = port_count,
          .doorbell = memory,
          .device_words = words + port_count,
          .host_words = words,
          .headers = reinterpret_cast<Header*>(words + 2 * port_count),
          .packets = reinterpret_cast<Packet*>(memory + offset_of_packets(port_count))};
}

std::vector<std::uint64_t> Mailboxes::client(Dialect dialect) const {
  std::vector<std::uint64_t> fields = {port_count};
  const auto add = [&](const auto*... pointers) {
    (fields.push_back(reinterpret_cast<std::uintptr_t>(pointers)), ...);
  };
  if (dialect == Dialect::llvm23) add(doorbell);
  add(host_words, device_words, headers, packets);
  fields.resize(client_bytes(dialect) / sizeof fields[0]);
  return fields;
}

void Mailboxes::find_requests(std::vector<std::uint32_t>& ports) const {
  ports.clear();
  for (std::uint32_t port = 0; port < port_count; ++port)
    if (load_shared(device_words[port]) != load_shared(host_words[port])) ports.push_back(port);
}

bool Mailboxes::try_find_requests(std::vector<std::uint32_t>& ports) const {
  std::vector<std::uint32_t> words(2 * port_count);
  if (!copy_if_mapped(words.data(), host_words, words.size() * sizeof words[0])) return false;
  Mailboxes{.port_count = port_count, .device_words = &words[port_count], .host_words = &words[0]}
      .find_requests(ports);
  return true;
}

}  // namespace baton::rpc
