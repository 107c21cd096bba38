#include "tools/tune/round_trip.h"

#include <numeric>

#include "common/base/report.h"
#include "plugins/amdgpu/copy_kernel_images.h"
#include "plugins/amdgpu/device/copy_table.h"

namespace baton::tools {

Result<std::unique_ptr<RoundTrip>> RoundTrip::open(const std::string& plugin, GpuPolicy policy,
                                                   std::size_t largest) {
  auto trip = std::make_unique<RoundTrip>();
  trip->backend_ = BATON_TRY(load_backend(plugin, policy));
  BATON_TRY(trip->backend_->discover());
  trip->context_ = BATON_TRY(trip->backend_->open(0, trip->settings_));
  trip->job_ = std::make_unique<Job>(*trip->context_);
  trip->on_device_ =
      BATON_TRY(trip->context_->memory(MemoryKind::device).allocate(largest)).address;
  trip->on_host_.resize(largest / sizeof(std::uint64_t));
  trip->returned_.resize(trip->on_host_.size());
  return trip;
}

Result<> RoundTrip::load_kernel() {
  std::vector<Image> images;
  if (context_->info().vendor == Vendor::amd) images = amdgpu::copy_kernel_images();
  if (context_->info().vendor == Vendor::nvidia) images = {std::as_bytes(std::span(copy_word_ptx))};
  Error obstacle{"Baton has none for this device"};
  for (const Image image : images) {
    auto module = context_->device().load(image);
    if (!module) {
      obstacle = module.error();
      continue;
    }
    module_ = *std::move(module);
    kernel_ = BATON_TRY(module_->find_kernel("baton_copy"));
    return {};
  }
  return Failure(obstacle);
}

Result<double> RoundTrip::time(std::size_t bytes, const Thresholds& thresholds) {
  settings_.thresholds = thresholds;
  const std::span sent(on_host_.data(), bytes / sizeof(std::uint64_t));
  std::iota(sent.begin(), sent.end(), next_word_++);
  const auto first_word = reinterpret_cast<std::uint64_t>(on_device_);
  const std::array<std::uint64_t, 4> arguments = {0, first_word + bytes - sizeof sent[0],
                                                  first_word, sizeof sent[0]};
  job_->uploads.push_back({on_device_, byte_address(sent.data()), bytes});
  job_->launch = {kernel_, arguments, {1, 1, 1}, {baton_copy_group_size, 1, 1}};
  job_->downloads.push_back({on_device_, byte_address(returned_.data()), bytes});

  const auto start = std::chrono::steady_clock::now();
  BATON_TRY(job_->start_and_wait());
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;

  if (kernel_) sent.back() = sent.front();
  if (!std::equal(sent.begin(), sent.end(), returned_.begin()))
    return fail("{} came back wrong from the device", format_bytes(bytes));
  return time.count();
}

}  // namespace baton::tools
