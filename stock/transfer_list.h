// The copies of one phase, in the order in which stock asked for them. One thread at a time.
//
// Stock relies on that order: it uploads a struct, and then the pointers to attach inside it. A
// batch has none, so where destinations overlap only the latest copy's bytes are kept.
#pragma once

#include "common/memory/block_cache.h"
#include "common/transfer/transfer_plan.h"

namespace baton::rtl {

class TransferList {
 public:
  explicit TransferList(Direction direction) : direction_(direction) {}

  // `dead_bytes` follow the range on the device and may be overwritten.
  void add(std::byte* device, std::byte* host, std::size_t size, std::size_t dead_bytes = 0);

  // Takes a copy of the latest upload's host bytes, which may then go away.
  void keep_latest();

  // Declares that the latest upload's host bytes outlive the batch.
  void trust_latest();

  // Takes a copy of every upload up to this size that is neither kept nor trusted.
  void keep_untrusted(std::size_t max_size);

  // Appends transfers with disjoint destinations, joined where they are neighbours in one of the
  // cache's chunks. They are valid until the next call of another method.
  void plan(BlockCache& device_memory, ReusedList<Transfer>& transfers);

  void clear();

 private:
  enum class Source : std::uint8_t { untrusted, trusted, kept };

  struct Item {
    std::byte* device;
    std::byte* host;
    std::size_t size;
    std::size_t dead_bytes;
    std::size_t order;
    Source source = Source::untrusted;
    std::size_t kept_at = 0;
  };

  std::byte* destination(const Item& item) const {
    return direction_ == Direction::upload ? item.device : item.host;
  }
  void keep(Item& item);
  void cut_overwritten_bytes();
  void add_piece(const Item& item, std::size_t offset, std::size_t size);
  bool may_span_gap(const Item& previous, const Item& next) const;

  const Direction direction_;
  std::vector<Item> items_;
  std::vector<std::byte> kept_bytes_;
  std::vector<const Item*> covering_;  // A heap, with the latest item on top.
  std::vector<Item> pieces_;
};

}  // namespace baton::rtl
