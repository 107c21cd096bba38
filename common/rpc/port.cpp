#include "common/rpc/port.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <thread>

namespace baton::rpc {
namespace {

constexpr std::size_t length_bytes = sizeof(std::uint64_t);  // At the start of a series of bytes.

}  // namespace

void wait_briefly(std::chrono::steady_clock::time_point quiet_since) {
  using namespace std::chrono_literals;
  const auto quiet_for = std::chrono::steady_clock::now() - quiet_since;
  if (quiet_for < 50us) return __builtin_ia32_pause();  // The shortest sleep takes that long.
  std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(quiet_for / 16, 10ms));
}

Result<> add_to_total(std::uint64_t& total, std::uint64_t size) {
  if (size > max_request_bytes - total)
    return fail("a lane wants to move {} bytes, and the limit for a whole wave is {}", size,
                max_request_bytes);
  total += size;
  return {};
}

Result<Port> Port::open(const Mailboxes& mailboxes, std::uint32_t index, std::uint32_t lanes,
                        const std::atomic<bool>& is_stopping) {
  if (const std::uint32_t word = load_shared(mailboxes.device_words[index]); word > 1)
    return fail("port {} has been overwritten: its state is {:#x}", index, word);
  const std::uint64_t active = load_shared(mailboxes.headers[index].active_lanes);
  if (active == 0 || std::cmp_greater(std::bit_width(active), lanes))
    return fail("the mask of lanes is {:#x}, and a wave has {}", active, lanes);

  Port port({.mailboxes = &mailboxes,
             .lanes = lanes,
             .index = index,
             .host_word = load_shared(mailboxes.host_words[index])},
            is_stopping);
  port.opcode_ = load_shared(mailboxes.headers[index].opcode);
  for (std::uint64_t rest = active; rest != 0; rest &= rest - 1)
    port.slots_.push_back(&mailboxes.packets[index * lanes + std::countr_zero(rest)]);
  return port;
}

Result<> Port::wait_for_packets() {
  const auto start = std::chrono::steady_clock::now();
  while (load_shared(state_.mailboxes->device_words[state_.index]) == state_.host_word) {
    if (*is_stopping_) return fail("the kernel ended in the middle of the request");
    wait_briefly(start);
  }
  state_.owns_packets = true;
  return {};
}

void Port::hand_over() {
  state_.host_word = state_.host_word == 0 ? 1 : 0;
  store_shared(state_.mailboxes->host_words[state_.index], state_.host_word);
  state_.owns_packets = state_.has_just_received = false;
}

Result<Packets> Port::receive() {
  if (state_.has_just_received) hand_over();
  BATON_TRY(wait_for_packets());
  Packets packets(slots_.size());
  for (std::size_t lane = 0; lane < slots_.size(); ++lane)
    std::ranges::transform(*slots_[lane], packets[lane].begin(), load_shared<std::uint64_t>);
  state_.has_just_received = true;
  return packets;
}

Result<> Port::send(const Packets& packets) {
  BATON_TRY(wait_for_packets());
  for (std::size_t lane = 0; lane < slots_.size(); ++lane)
    for (std::size_t word = 0; word < packets[lane].size(); ++word)
      store_shared((*slots_[lane])[word], packets[lane][word]);
  hand_over();
  return {};
}

Result<Texts> Port::receive_bytes() {
  const Packets first = BATON_TRY(receive());
  std::uint64_t total = 0;
  for (const Packet& packet : first) BATON_TRY(add_to_total(total, packet[0]));

  Texts texts(first.size());
  // Returns whether any lane has more to come.
  const auto append = [&](const Packets& packets, std::size_t skipped) {
    bool has_more = false;
    for (std::size_t lane = 0; lane < texts.size(); ++lane) {
      const std::size_t length = first[lane][0];
      texts[lane].append(reinterpret_cast<const char*>(packets[lane].data()) + skipped,
                         std::min(length - texts[lane].size(), sizeof(Packet) - skipped));
      has_more |= texts[lane].size() < length;
    }
    return has_more;
  };
  for (bool has_more = append(first, length_bytes); has_more;)
    has_more = append(BATON_TRY(receive()), 0);
  return texts;
}

Result<> Port::send_bytes(const Texts& texts) {
  std::size_t sent = 0;
  std::size_t skipped = length_bytes;
  do {
    Packets packets(texts.size());
    for (std::size_t lane = 0; lane < texts.size(); ++lane) {
      if (skipped > 0) packets[lane][0] = texts[lane].size();
      if (sent < texts[lane].size())
        texts[lane].copy(reinterpret_cast<char*>(packets[lane].data()) + skipped,
                         sizeof(Packet) - skipped, sent);
    }
    BATON_TRY(send(packets));
    sent += sizeof(Packet) - std::exchange(skipped, 0);
  } while (std::ranges::any_of(texts, [&](const auto& text) { return text.size() > sent; }));
  return {};
}

void Port::close() {
  if (state_.owns_packets) hand_over();
}

}  // namespace baton::rpc
