// What a program's start-up and shutdown code calls.
#include "runtime/devices/device_list.h"
#include "runtime/tasks/interception.h"

using namespace baton;

BATON_EXPORT void __tgt_register_requires(std::int64_t requirements) {
  registry().add_requirements(requirements);
}

BATON_EXPORT void __tgt_register_lib(const abi::BinaryDescriptor* descriptor) {
  device_list();  // Its fork handlers must be in place before a second thread can be offloading.
  registry().add(*descriptor);
  tasks::connect();
  // Exit handlers run last in, first out, so the driver's then follows those of the program.
  if (drivers_start_early()) device_list().count();
}

BATON_EXPORT void __tgt_unregister_lib(const abi::BinaryDescriptor* descriptor) {
  registry().remove(*descriptor);
}

// Baton starts on first use and never shuts down, so there is nothing for these two to count.
BATON_EXPORT void __tgt_rtl_init() {}
BATON_EXPORT void __tgt_rtl_deinit() {}

BATON_EXPORT void __tgt_init_all_rtls() { device_list().count(); }
