// A queue's batches in flight, by ticket, and the objects that are kept for later ones.
//
// A plugin's Submission owns what one batch needs from the driver. Other threads may hold one, to
// wait for its uploads or to start a batch after it, and it is not used again until they let go.
// Only `hold` is for those threads: the rest is for the queue's user, who alone changes the list
// and so reads it without the mutex.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "baton/v2/batch.h"

namespace baton {

inline constexpr std::uint32_t max_batches_in_flight = 64;

template <class Submission>
class Submissions {
 public:
  using Pointer = std::shared_ptr<Submission>;

  bool is_full() const { return in_flight_.size() == max_batches_in_flight; }
  std::span<const Pointer> in_flight() const { return in_flight_; }
  v2::Ticket latest() const { return {retired_ + in_flight_.size()}; }
  v2::Ticket oldest() const { return {retired_ + 1}; }

  // Those in flight up to the ticket's own, which comes last. None if that has been retired.
  std::span<const Pointer> through(v2::Ticket ticket) const {
    return in_flight().first(
        std::min(std::max(ticket.number, retired_) - retired_, std::uint64_t{in_flight_.size()}));
  }

  // Null if the batch has been retired. For any thread.
  Pointer hold(v2::Ticket ticket) const {
    const std::lock_guard lock(mutex_);
    const auto unretired = through(ticket);
    return unretired.empty() ? nullptr : unretired.back();
  }

  // Null if there is none that nobody holds.
  Pointer take_spare() {
    for (auto spare = spares_.rbegin(); spare != spares_.rend(); ++spare) {
      if (spare->use_count() != 1) continue;
      // A copy, since only a change of the count orders us after the last holder's reads.
      Pointer taken = *spare;
      spares_.erase(std::next(spare).base());
      return taken;
    }
    return nullptr;
  }

  void keep_spare(Pointer submission) {
    if (spares_.size() < max_spares) spares_.push_back(std::move(submission));
  }

  v2::Ticket add(Pointer submission) {
    const std::lock_guard lock(mutex_);
    in_flight_.push_back(std::move(submission));
    return latest();
  }

  // For a batch with nothing to do, while none is in flight.
  v2::Ticket add_completed() {
    const std::lock_guard lock(mutex_);
    return {++retired_};
  }

  // Calls `finish` with the ticket and the submission of each batch up to this one, oldest first.
  template <class Finish>
  void retire_through(v2::Ticket ticket, Finish finish) {
    const auto retiring = through(ticket);
    std::uint64_t number = retired_;
    for (const Pointer& submission : retiring) {
      finish(v2::Ticket{++number}, *submission);
      keep_spare(submission);
    }
    const std::lock_guard lock(mutex_);
    in_flight_.erase(in_flight_.begin(), in_flight_.begin() + std::ssize(retiring));
    retired_ = number;
  }

 private:
  // The oldest batch in flight may still hold the one before it.
  static constexpr std::size_t max_spares = max_batches_in_flight + 1;

  mutable std::mutex mutex_;
  std::uint64_t retired_ = 0;  // The tickets of those in flight follow this number without gaps.
  std::vector<Pointer> in_flight_;
  std::vector<Pointer> spares_;
};

}  // namespace baton
