// One construct on one device, from its call to its retirement: it maps, runs one job, and unmaps.
//
// One thread attends to it at a time. A nowait construct is parked while its batch is in flight;
// then libomp's polling, or any thread that needs its data, may retire it. An error is fatal, since
// a region that may have started must not run again on the host. Objects are reused, so that a
// warmed-up construct allocates nothing.
#pragma once

#include "runtime/devices/image_cache.h"
#include "runtime/mapping/mapping.h"

namespace baton {

class TargetDevice;

class Construct final : public InFlight {
 public:
  Construct(TargetDevice& device, std::uint32_t queue_number);

  TargetDevice& device() const { return device_; }

  // Each construct has a queue of its own. A device's are numbered from 0.
  std::uint32_t queue_number() const { return queue_number_; }

  // For routines that only copy.
  Job& job() { return job_; }

  // The device must be current.
  void start_region(const abi::SourceLocation* location, const void* key,
                    const abi::KernelArguments& arguments);
  void start_data(const abi::SourceLocation* location, ConstructKind kind, bool is_nowait,
                  const abi::MapArrays& arrays, const void* caller);

  // The same, once `observer` has been set.
  void start_observed_region(const abi::SourceLocation* location, const void* key,
                             const abi::KernelArguments& arguments);
  void start_observed_data(const abi::SourceLocation* location, ConstructKind kind, bool is_nowait,
                           const abi::MapArrays& arrays, const void* caller);

  // For observers, which keep here what they reuse from one run to the next.
  std::unique_ptr<ConstructObserver>& kept_observer() { return kept_observer_; }
  const Mapping& mapping() const { return mapping_; }
  const void* environment_header() const { return &environment_header_; }

  bool in_flight() const { return job_.in_flight(); }

  void wait_and_retire() override;

  // Parks the construct until poll says that it has retired.
  void park();
  bool poll();

 private:
  struct KnownRegion {
    const void* key = nullptr;
    std::uint64_t epoch = Registry::no_epoch;
    Region region;
  };

  const KernelPlan& map_region(const void* key, const abi::KernelArguments& arguments,
                               bool may_follow_plan);
  std::span<std::uint64_t> map_region_afresh(MappingPlan* plan,
                                             const abi::KernelArguments& arguments,
                                             std::size_t environment_bytes);
  void start_kernel(const KernelPlan& plan, const abi::KernelArguments& arguments);
  void map_data(const abi::MapArrays& arrays, const void* caller, bool may_follow_plan);
  void wait_and_retire_observed();
  bool leave_observed();
  const Region& find_region(const void* key);
  std::span<const std::uint64_t> finish_arguments(const Region& region, std::uint32_t version,
                                                  std::span<std::uint64_t> visible,
                                                  bool has_environment);
  template <class T>
  T checked(Result<T>&& result) const;
  [[noreturn]] void report_failure(const Error& error) const;

  TargetDevice& device_;
  Mapping mapping_;
  Job job_;
  const abi::SourceLocation* location_ = nullptr;
  ConstructKind kind_ = ConstructKind::region;
  std::vector<const std::uint64_t*> argument_addresses_;
  LaunchEnvironmentHeader environment_header_ = {};
  std::atomic<bool> has_retired_ = false;
  const std::uint32_t queue_number_;
  std::unique_ptr<ConstructObserver> kept_observer_;

  // Clang's keys are neighbouring bytes, so their low bits spread them well.
  std::array<KnownRegion, 128> known_regions_;
};

}  // namespace baton
