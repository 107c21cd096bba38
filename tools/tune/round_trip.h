// The region that `baton tune` times, run as the runtime runs one: an array goes to the device, a
// kernel copies its first word over its last, and the array comes back.
#pragma once

#include "common/backend/backend.h"
#include "common/engine/job.h"

namespace baton::tools {

// That kernel for NVIDIA GPUs, whose driver compiles it. It has the parameters of AMD's copy
// kernel.
inline constexpr std::string_view copy_word_ptx = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .entry baton_copy(.param .u64 unused, .param .u64 to, .param .u64 from, .param .u64 size) {
  .reg .u64 %to, %from, %word;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  ld.u64 %word, [%from];
  st.u64 [%to], %word;
  ret;
}
)";

class RoundTrip {
 public:
  // Opens the plugin's first device, for arrays of up to `largest` bytes.
  static Result<std::unique_ptr<RoundTrip>> open(const std::string& plugin, GpuPolicy policy,
                                                 std::size_t largest);

  const DeviceContext& context() const { return *context_; }

  // If this fails, the region only copies.
  Result<> load_kernel();

  // Returns the microseconds that one region took, or fails if its answer is wrong.
  Result<double> time(std::size_t bytes, const Thresholds& thresholds);

 private:
  Settings settings_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<DeviceContext> context_;
  std::unique_ptr<Module> module_;
  std::unique_ptr<Job> job_;
  const Kernel* kernel_ = nullptr;
  std::byte* on_device_ = nullptr;
  std::vector<std::uint64_t> on_host_, returned_;
  std::uint64_t next_word_ = 1;
};

}  // namespace baton::tools
