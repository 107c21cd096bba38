#include "runtime/construct/construct.h"

#include "common/base/report.h"
#include "runtime/devices/target_device.h"

namespace baton {
namespace {

constexpr std::uint32_t version_with_hidden_argument_last = 5;  // Clang 23.

Result<> check_format(const abi::KernelArguments& arguments) {
  if (arguments.version != 2 && arguments.version != 3 &&
      arguments.version != version_with_hidden_argument_last) [[unlikely]]
    return fail("its kernel arguments have version {}, and Baton knows 2, 3 and 5 (clang 16 to 23)",
                arguments.version);
  if (arguments.flags & ~abi::kernel_flag::known) [[unlikely]]
    return fail("its kernel arguments have flags {:#x}, which Baton does not know",
                arguments.flags & ~abi::kernel_flag::known);
  return {};
}

Blocking blocking_for(bool is_nowait) {
  return is_nowait ? Blocking::forbidden : Blocking::allowed;
}

std::string_view name_of(ConstructKind kind) {
  static constexpr std::array names = {"target region", "target data or enter data",
                                       "end of target data, or exit data", "target update"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace

Construct::Construct(TargetDevice& device, std::uint32_t queue_number)
    : device_(device),
      mapping_(device.table(), device.context().memory(MemoryKind::device), *this),
      job_(device.context()),
      queue_number_(queue_number) {}

[[gnu::noinline]] void Construct::report_failure(const Error& error) const {
  if (observer) observer->failing();
  device_.report_construct_failure(name_of(kind_), location_, error);
}

template <class T>
T Construct::checked(Result<T>&& result) const {
  if (!result) [[unlikely]]
    report_failure(result.error());
  return detail::take_value(std::move(result));
}

[[gnu::flatten]] void Construct::start_region(const abi::SourceLocation* location, const void* key,
                                              const abi::KernelArguments& arguments) {
  location_ = location;
  kind_ = ConstructKind::region;
  start_kernel(map_region(key, arguments, true), arguments);
}

[[gnu::flatten]] void Construct::start_data(const abi::SourceLocation* location, ConstructKind kind,
                                            bool is_nowait, const abi::MapArrays& arrays,
                                            const void* caller) {
  location_ = location;
  kind_ = kind;
  map_data(arrays, caller, true);
  checked(job_.start(blocking_for(is_nowait)));
}

[[gnu::flatten]] void Construct::start_observed_region(const abi::SourceLocation* location,
                                                       const void* key,
                                                       const abi::KernelArguments& arguments) {
  location_ = location;
  kind_ = ConstructKind::region;
  const KernelPlan& plan = map_region(key, arguments, !observer->tells_steps());
  observer->mapped(&plan);
  start_kernel(plan, arguments);
}

[[gnu::flatten]] void Construct::start_observed_data(const abi::SourceLocation* location,
                                                     ConstructKind kind, bool is_nowait,
                                                     const abi::MapArrays& arrays,
                                                     const void* caller) {
  location_ = location;
  kind_ = kind;
  map_data(arrays, caller, !observer->tells_steps());
  observer->mapped(nullptr);
  checked(job_.start(blocking_for(is_nowait)));
}

const KernelPlan& Construct::map_region(const void* key, const abi::KernelArguments& arguments,
                                        bool may_follow_plan) {
  checked(check_format(arguments));
  const Region& region = find_region(key);
  const KernelPlan& kernel = *region.plan;
  std::size_t environment_bytes = 0;
  if (!device_.is_cpu()) {
    const DeviceContext& context = device_.context();
    checked(shape_region(kernel.traits, arguments, context.info(), context.properties(),
                         context.settings().launch, job_.launch));
    environment_bytes = kernel.environment_bytes(job_.launch);
  }

  MappingPlan* plan =
      may_follow_plan && environment_bytes == 0 ? &mapping_.plan_for_region(key) : nullptr;
  const auto visible = plan && mapping_.try_follow(*plan, arguments.maps(), job_)
                           ? plan->arguments()
                           : map_region_afresh(plan, arguments, environment_bytes);
  job_.launch.kernel = kernel.kernel;
  job_.launch.arguments =
      finish_arguments(region, arguments.version, visible, environment_bytes > 0);
  return kernel;
}

[[gnu::noinline]] std::span<std::uint64_t> Construct::map_region_afresh(
    MappingPlan* plan, const abi::KernelArguments& arguments, std::size_t environment_bytes) {
  const Mapping::Scratch environment = {environment_bytes,
                                        std::as_bytes(std::span(environment_header_))};
  return checked(
      mapping_.enter_region(plan, arguments.maps(), device_.is_unified(), environment, job_));
}

void Construct::start_kernel(const KernelPlan& plan, const abi::KernelArguments& arguments) {
  if (plan.shared_reduction_scratch && !abi::is_absent_clause(arguments.teams[0])) [[unlikely]] {
    const std::lock_guard turn(*plan.shared_reduction_scratch);
    return checked(job_.start_and_wait());
  }
  checked(job_.start(blocking_for(arguments.flags & abi::kernel_flag::nowait)));
}

const Region& Construct::find_region(const void* key) {
  KnownRegion& known =
      known_regions_[reinterpret_cast<std::uintptr_t>(key) % known_regions_.size()];
  if (const std::uint64_t epoch = device_.images().epoch();
      known.key != key || known.epoch != epoch) [[unlikely]]
    known = {key, epoch, checked(device_.images().wait_for_region(key))};
  return known.region;
}

// The hidden argument comes first from clang 18 on, and last from 23, which counts it as an item.
std::span<const std::uint64_t> Construct::finish_arguments(const Region& region,
                                                           std::uint32_t version,
                                                           std::span<std::uint64_t> visible,
                                                           bool has_environment) {
  std::uint64_t* const spare = visible.data() - 1;
  std::uint64_t hidden = no_launch_environment;
  if (has_environment) {
    hidden = reinterpret_cast<std::uintptr_t>(mapping_.scratch_address());
    environment_header_ = region.plan->environment_header(job_.launch, hidden);
  }
  if (version != version_with_hidden_argument_last) {
    *spare = hidden;
    return region.is_from_clang_17_or_older ? visible : std::span(spare, visible.size() + 1);
  }
  spare[visible.size()] = hidden;
  if (!device_.is_cpu()) return visible;

  // Clang 23's x86-64 kernels take one array, of pointers to their arguments.
  argument_addresses_.resize(visible.size());
  for (std::size_t i = 0; i < visible.size(); ++i) argument_addresses_[i] = &visible[i];
  *spare = reinterpret_cast<std::uintptr_t>(argument_addresses_.data());
  return {spare, 1};
}

void Construct::map_data(const abi::MapArrays& arrays, const void* caller, bool may_follow_plan) {
  if (kind_ == ConstructKind::enter_data)
    return checked(mapping_.enter_data(arrays, device_.is_unified(), job_));
  if (kind_ == ConstructKind::exit_data)
    return checked(mapping_.exit_data(arrays, device_.is_unified(), job_));
  MappingPlan* plan = may_follow_plan ? &mapping_.plan_for_update(caller) : nullptr;
  if (!plan || !mapping_.try_follow(*plan, arrays, job_))
    checked(mapping_.update(plan, arrays, device_.is_unified(), job_));
}

[[gnu::flatten]] void Construct::wait_and_retire() {
  if (observer) [[unlikely]]
    return wait_and_retire_observed();
  if (job_.in_flight()) checked(job_.wait());
  while (!mapping_.leave(job_)) checked(job_.start_and_wait());
  has_retired_.store(true, std::memory_order_release);
}

[[gnu::noinline]] void Construct::wait_and_retire_observed() {
  if (job_.in_flight()) checked(job_.wait());
  while (!leave_observed()) checked(job_.start_and_wait());
  has_retired_.store(true, std::memory_order_release);
}

bool Construct::leave_observed() {
  observer->job_done();
  if (!mapping_.leave(job_)) {
    observer->job_refilled();
    return false;
  }
  std::exchange(observer, nullptr)->retired();
  return true;
}

void Construct::park() {
  has_retired_.store(false, std::memory_order_relaxed);
  device_.table().park(*this);
}

bool Construct::poll() {
  if (!try_unpark()) return has_retired_.load(std::memory_order_acquire);
  while (checked(job_.poll())) {
    if (observer ? leave_observed() : mapping_.leave(job_)) return true;
    checked(job_.start(Blocking::forbidden));
  }
  park();
  return false;
}

}  // namespace baton
