#include "runtime/devices/target_device.h"

#include <dlfcn.h>

#include "common/base/no_cancellation.h"
#include "common/base/report.h"
#include "runtime/program/source_text.h"
#include "runtime/table/transaction.h"

namespace baton {
namespace {

// Only for the profile, which must not pass a simulator's times off as a GPU's.
bool has_simulated_driver(Vendor vendor) {
  constexpr const char* mark = "baton_sim_counter";
  if (vendor != Vendor::amd && vendor != Vendor::nvidia) return false;
  // The simulated kernel driver is preloaded, under a library that is real.
  if (vendor == Vendor::amd && dlsym(RTLD_DEFAULT, mark)) return true;
  void* driver = dlopen(vendor == Vendor::amd ? "libhsa-runtime64.so.1" : "libcuda.so.1",
                        RTLD_LAZY | RTLD_NOLOAD);
  if (!driver) return false;
  const bool is_marked = dlsym(driver, mark) != nullptr;
  dlclose(driver);
  return is_marked;
}

}  // namespace

TargetDevice::TargetDevice(Backend& backend, std::size_t index,
                           std::unique_ptr<DeviceContext> context, std::uint32_t number,
                           std::uint32_t device_count)
    : is_cpu_(context->properties().runs_host_code),
      number_(number),
      backend_(backend),
      context_(std::move(context)),
      table_(context_->memory(MemoryKind::device)),
      observed_{
          number, device_count, *context_, table_,
          !settings().profile_pattern.empty() && has_simulated_driver(context_->info().vendor)},
      images_({backend, index, *context_, observed_}) {}

std::string TargetDevice::description() const {
  return fmt::format("device {} ({}: {})", number_, backend_.name(), context_->info().architecture);
}

void TargetDevice::report_construct_failure(std::string_view construct,
                                            const abi::SourceLocation* location,
                                            const Error& error) const {
  const std::string line = source_line(location);
  const char* advice =
      error.kind == ErrorKind::driver_gone && !settings().starts_early
          ? "; to offload from destructors and exit handlers, set BATON_START=early"
          : "";
  report_fatal(fmt::format("{} at {} on {}: {}{}", construct,
                           line.empty() ? "an unknown line (compile with -g to see it)" : line,
                           description(), error.message, advice));
}

Result<> TargetDevice::check_usable() const {
  if (was_forked_ && !is_cpu_) return driver_lost_in_fork();
  return {};
}

[[gnu::noinline]] Result<> TargetDevice::catch_up() {
  const NoCancellation guard;
  BATON_TRY(check_usable());
  if (has_orphans_) {
    Claim claim(table_);
    Transaction table(claim);
    if (has_orphans_.exchange(false)) table.abandon_constructs();
  }

  const Registry::Snapshot snapshot = registry().snapshot();
  BATON_TRY(snapshot.check());
  const DeviceInfo& info = context_->info();
  if (snapshot.requires_unified_memory)
    BATON_TRY(check_unified_memory(info, context_->properties()));
  const bool is_zero_copy = prefers_zero_copy(info, context_->properties(), context_->settings());
  is_unified_.store(snapshot.requires_unified_memory || is_zero_copy, std::memory_order_relaxed);

  BATON_TRY(images_.wait_until_current(snapshot));
  if (snapshot.holds_for_epoch) epoch_.store(snapshot.taken_at, std::memory_order_release);
  return {};
}

template <class Action>
void TargetDevice::for_each_lock(Action act) {
  if (!is_cpu_) return;
  act(images_.mutex());
  act(table_.monitor());
  for (const auto kind : {MemoryKind::device, MemoryKind::pinned, MemoryKind::shared})
    act(context_->memory(kind).mutex());
  act(constructs_.mutex());
}

void TargetDevice::before_fork() {
  for_each_lock([](auto& each) { each.lock(); });
}

void TargetDevice::after_fork(bool is_child) {
  if (is_child) {
    was_forked_ = true;
    has_orphans_ = true;
    epoch_ = Registry::no_epoch;
  }
  for_each_lock([](auto& each) { each.unlock(); });
}

}  // namespace baton
