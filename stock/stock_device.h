// A device that stock has begun to use. Any thread may call. Never destroyed.
#pragma once

#include "stock/pool.h"
#include "stock/stock_image.h"
#include "stock/stream.h"

namespace baton::rtl {

class StockDevice {
 public:
  // The name is for messages.
  StockDevice(std::unique_ptr<DeviceContext> context, std::string name);

  DeviceContext& context() const { return *context_; }
  const std::string& name() const { return name_; }

  // On such a device each call runs at once, so that there is nothing to order.
  bool is_synchronous() const { return context_->info().runs_in_submit; }

  Result<StockImage*> load_and_wait(const OffloadImage& code,
                                    std::span<const abi::OldEntry> entries,
                                    const StockImage::Placement& placement);
  void wait_for_destructors();

  Result<void*> allocate(std::size_t size, AllocationKind kind);

  // False if no block of this device, of any kind, starts there.
  bool release(const void* address);

  // If the calling thread has just allocated exactly this range: the unused rest of its block.
  std::size_t dead_bytes_after(const void* address, std::size_t size) const;

  Stream& take_stream() { return streams_.take(*context_, name_, board_); }
  void give_back(Stream& stream) { streams_.give_back(stream); }
  Pool<Event>& events() { return events_; }

  // False if the hardware has no direct path.
  Result<bool> copy_and_wait(StockDevice& source, const Copy& copy);

  // Stock never releases an interop queue, so all interop objects share one.
  Result<InteropQueue*> interop_queue();

 private:
  const std::unique_ptr<DeviceContext> context_;
  const std::string name_;
  LaunchBoard board_;
  Pool<Stream> streams_;
  Pool<Event> events_;
  Pool<Job> peer_jobs_;
  std::atomic<std::uint64_t> releases_ = 0;

  std::mutex mutex_;
  std::vector<std::unique_ptr<StockImage>> images_;
  std::unique_ptr<v2::Queue> interop_queue_;
  InteropQueue interop_{};
};

}  // namespace baton::rtl
