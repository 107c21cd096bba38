// Routines that count, name, describe and pause devices.
#include "common/base/no_cancellation.h"
#include "runtime/api/routine.h"
#include "runtime/mapping/table_routines.h"
#include "runtime/program/source_text.h"

using namespace baton;

namespace {

constexpr const char* initial_device_uid = "HOST";

Result<const char*> uid_of(int device_number) {
  const ChosenDevice* device = BATON_TRY(device_list().find(device_number));
  return device ? device->info->uid.c_str() : initial_device_uid;
}

// Only a whole team (omp_access_cgroup) can share such memory, and the host has none.
Result<std::size_t> groupprivate_limit(int device_number, int access_group) {
  constexpr int contention_group = 0;
  const ChosenDevice* device = BATON_TRY(device_list().find(device_number));
  return device && access_group == contention_group ? device->info->max_shared_bytes : 0;
}

Result<> print_info(int device_number) {
  const ChosenDevice* device = BATON_TRY(device_list().find(device_number));
  if (!device) return fail("device {} is the host", device_number);
  print_device_info(device_number, device->backend->name(), *device->info);
  return {};
}

void dump_mappings(TargetDevice& device) {
  if (!device.wait_until_current()) return;
  std::string text = fmt::format("mappings on {}:", device.description());
  for_each_entry(device.table(), [&](const Entry& entry) {
    text += fmt::format("\n  {} -> {}, count {}, hold count {}",
                        describe_range(entry.name, entry.begin, entry.size()),
                        static_cast<void*>(entry.storage.address),
                        entry.is_permanent() ? "infinite" : std::to_string(entry.data_count),
                        entry.hold_count);
  });
  report(text);
}

// A soft pause gives back cached memory. A hard one, after which OpenMP keeps no state, also
// unmaps.
void pause_device(TargetDevice& device, bool is_hard) {
  if (!device.wait_until_current()) return;
  const NoCancellation guard;
  wait_for_memory(device.table());
  if (is_hard) unmap_all(device.table());
  device.context().trim();
}

Result<> pause_devices(int kind, int device_number) {
  constexpr int soft = 1;
  constexpr int hard = 2;
  constexpr int all_devices = -11;
  if (kind != soft && kind != hard) return fail("{} is neither a soft nor a hard pause", kind);
  if (device_number != all_devices) BATON_TRY(device_list().find(device_number));
  DeviceList::for_each_open([&](TargetDevice& device) {
    if (device_number == all_devices || std::cmp_equal(device_number, device.number()))
      pause_device(device, kind == hard);
  });
  return {};
}

}  // namespace

// libomp answers omp_get_num_devices and omp_get_initial_device by calling this.
BATON_EXPORT int __tgt_get_num_devices() { return device_list().count(); }

BATON_EXPORT int omp_get_num_devices() { return device_list().count(); }
BATON_EXPORT int omp_get_initial_device() { return device_list().count(); }
BATON_EXPORT int omp_get_device_num() { return device_list().count(); }

BATON_EXPORT const char* omp_get_uid_from_device(int device) {
  if (device == abi::invalid_device) return nullptr;
  return value_or_warn<const char*>(__func__, uid_of(device), nullptr);
}

BATON_EXPORT int omp_get_device_from_uid(const char* uid) {
  for (int device = 0; uid && device <= device_list().count(); ++device)
    if (const auto known = uid_of(device); known && std::string_view(*known) == uid) return device;
  return abi::invalid_device;
}

BATON_EXPORT std::size_t omp_get_gprivate_limit(int device, int access_group) {
  return value_or_warn<std::size_t>(__func__, groupprivate_limit(device, access_group), 0);
}

// Unlike the other routines, this returns 1 for success.
BATON_EXPORT int __tgt_print_device_info(std::int64_t device) {
  return status_or_warn(__func__, print_info(static_cast<int>(device))) == 0;
}

BATON_EXPORT void ompx_dump_mapping_tables() { DeviceList::for_each_open(dump_mappings); }

BATON_EXPORT void __tgt_set_info_flag(std::uint32_t bits) { observe::set_info_bits(bits); }

// libomp's omp_pause_resource calls this for devices.
BATON_EXPORT int tgt_pause_resource(int kind, int device) {
  return status_or_warn("omp_pause_resource", pause_devices(kind, device));
}
