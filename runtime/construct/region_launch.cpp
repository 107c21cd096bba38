#include "runtime/construct/region_launch.h"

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

}  // namespace

Result<const KernelPlan*> RegionLaunch::prepare(const void* key,
                                                const abi::KernelArguments& arguments) {
  BATON_TRY(check_format(arguments));
  // Clang's keys are neighbouring bytes, so their low bits spread them well.
  KnownRegion& known =
      known_regions_[reinterpret_cast<std::uintptr_t>(key) % known_regions_.size()];
  if (const std::uint64_t epoch = device_.images().epoch();
      known.key != key || known.epoch != epoch) [[unlikely]]
    known = {key, epoch, BATON_TRY(device_.images().wait_for_region(key))};
  region_ = known.region;
  version_ = arguments.version;

  const KernelPlan& kernel = *region_.plan;
  launch_.kernel = kernel.kernel;
  if (!device_.is_cpu()) {
    DeviceContext& context = device_.context();
    KernelTraits traits = kernel.traits;
    if (arguments.dynamic_shared_bytes > 0) [[unlikely]] {
      // Asking may call the driver, so it is done only where the answer matters, and once.
      if (!known.static_shared_bytes)
        known.static_shared_bytes =
            context.device().resources(*kernel.kernel).shared_bytes.value_or(0);
      traits.static_shared_bytes = *known.static_shared_bytes;
    }
    BATON_TRY(shape_region(traits, arguments, context.info(), context.properties(),
                           context.settings().launch, launch_));
    team_block_ = team_block(arguments, launch_);
    environment_bytes_ = kernel.environment_bytes(launch_, team_block_);
  }
  return &kernel;
}

// The hidden argument comes first from clang 18 on, and last from 23, which counts it as an item.
void RegionLaunch::pass_arguments(Mapping& mapping) {
  const std::span<std::uint64_t> visible = mapping.arguments();
  std::uint64_t* const spare = visible.data() - 1;
  std::uint64_t hidden = no_launch_environment;
  if (environment_bytes_ > 0) {
    hidden = reinterpret_cast<std::uintptr_t>(mapping.new_storage().back().storage.address);
    environment_header_ = region_.plan->environment_header(launch_, hidden, team_block_);
  }
  launch_.arguments = visible;
  if (version_ != version_with_hidden_argument_last) {
    *spare = hidden;
    if (!region_.is_from_clang_17_or_older) launch_.arguments = {spare, visible.size() + 1};
    return;
  }
  spare[visible.size()] = hidden;
  if (!device_.is_cpu()) return;

  // Clang 23's x86-64 kernels take one array, of pointers to their arguments.
  argument_addresses_.resize(visible.size());
  for (std::size_t i = 0; i < visible.size(); ++i) argument_addresses_[i] = &visible[i];
  *spare = reinterpret_cast<std::uintptr_t>(argument_addresses_.data());
  launch_.arguments = {spare, 1};
}

}  // namespace baton
