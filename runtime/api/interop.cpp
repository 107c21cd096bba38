// The interop construct and its routines. `nowait` on the construct is allowed to block, and does.
#include "runtime/devices/interop.h"

#include "runtime/api/routine.h"
#include "runtime/program/libomp.h"

using namespace baton;

namespace {

using Location = const abi::SourceLocation*;
using Property = InteropProperty;

// omp_interop_rc_t. The three type codes say which type the property does have.
enum Code : int {
  no_value = 1,
  success = 0,
  empty = -1,
  out_of_range = -2,
  type_int = -3,
  type_pointer = -4,
  type_text = -5,
  other = -6,
};

struct PropertyInfo {
  const char* name;
  Code type;
};

// In the order -1, -2, ...
constexpr PropertyInfo properties[] = {
    {"fr_id", type_int},        {"fr_name", type_text},           {"vendor", type_int},
    {"vendor_name", type_text}, {"device_num", type_int},         {"platform", type_pointer},
    {"device", type_pointer},   {"device_context", type_pointer}, {"targetsync", type_pointer}};

const PropertyInfo* info_of(Property property) {
  const std::int64_t index = -1 - static_cast<std::int64_t>(property);
  return index >= 0 && index < std::ssize(properties) ? &properties[index] : nullptr;
}

bool can_read(const Interop* interop, Property property, Code type, int* code) {
  const PropertyInfo* info = info_of(property);
  const Code result = !interop             ? empty
                      : !info              ? out_of_range
                      : info->type != type ? info->type
                                           : success;
  if (code) *code = result;
  return result == success;
}

Interop* create(std::int64_t device_number) {
  if (device_number == abi::default_device) device_number = libomp::default_device();
  if (device_list().count() == 0) return nullptr;
  auto* device = value_or_warn<TargetDevice*>(
      "interop init", device_for_routine(static_cast<int>(device_number)), nullptr);
  return device ? new Interop{*device} : nullptr;
}

void synchronize(Location location, Interop* interop) {
  if (!interop) return;
  if (const auto result = interop->wait(); !result && result.error().kind != ErrorKind::driver_gone)
    interop->device.report_construct_failure("interop", location, result.error());
}

// From the second form of the ABI.
struct CallContext {
  std::uint32_t version;
  std::uint32_t flags;
  std::int32_t thread;
};

struct DependenceLists {
  std::uint32_t count;
  std::uint32_t unaliased_count;
  libomp::Dependence* list;
  libomp::Dependence* unaliased_list;
};

void wait_for(Location location, const CallContext* context, const DependenceLists* lists) {
  if (lists)
    libomp::wait_for_dependences(location, context->thread, {lists->list, lists->count},
                                 {lists->unaliased_list, lists->unaliased_count});
}

}  // namespace

BATON_EXPORT void __tgt_interop_init(Location location, std::int32_t thread, Interop** interop,
                                     std::int32_t /*type*/, std::int32_t device,
                                     std::uint32_t count, libomp::Dependence* dependences,
                                     std::int32_t /*nowait*/) {
  libomp::wait_for_dependences(location, thread, {dependences, count});
  *interop = create(device);
}

BATON_EXPORT void __tgt_interop_use(Location location, std::int32_t thread, Interop** interop,
                                    std::int32_t /*device*/, std::uint32_t count,
                                    libomp::Dependence* dependences, std::int32_t /*nowait*/) {
  libomp::wait_for_dependences(location, thread, {dependences, count});
  synchronize(location, *interop);
}

BATON_EXPORT void __tgt_interop_destroy(Location location, std::int32_t thread, Interop** interop,
                                        std::int32_t device, std::uint32_t count,
                                        libomp::Dependence* dependences, std::int32_t nowait) {
  __tgt_interop_use(location, thread, interop, device, count, dependences, nowait);
  delete std::exchange(*interop, nullptr);
}

// A device has one foreign runtime, so preferences change nothing.
BATON_EXPORT Interop* __tgt_interop_get(Location location, std::int32_t /*type*/,
                                        std::int64_t device, std::int32_t /*preference_count*/,
                                        void* /*preferences*/, const CallContext* context,
                                        const DependenceLists* dependences) {
  constexpr std::uint32_t owned_by_runtime = 0x1;
  if (context->flags & owned_by_runtime)
    report_fatal("Baton does not make implicit interop objects for `dispatch`");
  wait_for(location, context, dependences);
  return create(device);
}

BATON_EXPORT int __tgt_interop_use60(Location location, Interop* interop,
                                     const CallContext* context,
                                     const DependenceLists* dependences) {
  wait_for(location, context, dependences);
  synchronize(location, interop);
  return interop ? 0 : routine_failed;
}

BATON_EXPORT int __tgt_interop_release(Location location, Interop* interop,
                                       const CallContext* context,
                                       const DependenceLists* dependences) {
  const std::unique_ptr<Interop> owned(interop);
  return __tgt_interop_use60(location, interop, context, dependences);
}

// libomp calls this at task scheduling points for the sake of implicit interop objects, of which
// there are none.
BATON_EXPORT void __tgt_target_sync(Location, int /*thread*/, void* /*task*/, void* /*event*/) {}

BATON_EXPORT int ompx_interop_add_completion_callback(Interop* interop, Interop::Callback callback,
                                                      void* data) {
  if (!interop || !callback) return other;
  const std::lock_guard lock(interop->mutex);
  interop->callbacks.emplace_back(callback, data);
  return success;
}

BATON_EXPORT std::intptr_t omp_get_interop_int(const Interop* interop, Property property,
                                               int* code) {
  if (!can_read(interop, property, type_int, code)) return 0;
  if (property == Property::device_number) return interop->device.number();
  return property == Property::vendor ? interop->identity().vendor : interop->identity().runtime;
}

BATON_EXPORT const char* omp_get_interop_str(const Interop* interop, Property property, int* code) {
  if (!can_read(interop, property, type_text, code)) return nullptr;
  const InteropIdentity identity = interop->identity();
  return property == Property::vendor_name ? identity.vendor_name : identity.runtime_name;
}

BATON_EXPORT void* omp_get_interop_ptr(Interop* interop, Property property, int* code) {
  if (!can_read(interop, property, type_pointer, code)) return nullptr;
  const Result<void*> value = interop->pointer(property);
  // A device handle is passed by value, and CUDA's first is 0.
  if (code && !value) *code = other;
  if (code && value && !*value && property != Property::device) *code = no_value;
  return value_or_warn<void*>(__func__, value, nullptr);
}

BATON_EXPORT const char* omp_get_interop_name(const Interop* /*interop*/, Property property) {
  const PropertyInfo* info = info_of(property);
  return info ? info->name : nullptr;
}

BATON_EXPORT const char* omp_get_interop_type_desc(const Interop* interop, Property property) {
  const PropertyInfo* info = info_of(property);
  if (!interop || !info) return nullptr;
  if (info->type != type_pointer) return info->type == type_int ? "int" : "const char *";
  if (property == Property::device) return interop->identity().device_type;
  if (property == Property::device_context) return interop->identity().context_type;
  return property == Property::targetsync ? interop->identity().queue_type : "void *";
}

BATON_EXPORT const char* omp_get_interop_rc_desc(const Interop* /*interop*/, int code) {
  constexpr std::array descriptions = {"the property has no value",
                                       "success",
                                       "the interop object is omp_interop_none",
                                       "there is no such property",
                                       "the property is an integer: use omp_get_interop_int",
                                       "the property is a pointer: use omp_get_interop_ptr",
                                       "the property is a string: use omp_get_interop_str",
                                       "the device could not provide the property"};
  return code >= other && code <= no_value ? descriptions[no_value - code] : nullptr;
}
