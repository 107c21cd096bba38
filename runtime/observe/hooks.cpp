#include "runtime/observe/hooks.h"

#include "runtime/devices/target_device.h"
#include "runtime/observe/info.h"
#include "runtime/observe/ompt.h"
#include "runtime/observe/profile.h"

namespace baton::observe {
namespace {

constinit std::atomic<bool> has_started = false;

void record_setup(const char* kind, std::uint32_t device, Time start) {
  if (Profile* profile = Profile::current())
    profile->record_setup({.kind = kind, .device = static_cast<std::int32_t>(device)}, start);
}

// A library has one image on a device at a time.
std::uint64_t module_id(const Library& library) {
  return reinterpret_cast<std::uintptr_t>(&library);
}

}  // namespace

bool start() {
  if (has_started.load(std::memory_order_acquire)) return may_be_on();
  Profile::start();
  ompt::connect();
  if (!Profile::current() && !ompt::is_connected() && info::bits() == 0) {
    // The bits are read again, so that a racing __tgt_set_info_flag is not lost.
    detail::may_be_on = false;
    if (info::bits() != 0) detail::may_be_on = true;
  }
  has_started.store(true, std::memory_order_release);
  return may_be_on();
}

void device_opened(const TargetDevice& device, Time start) {
  record_setup("open device", device.number(), start);
  ompt::initialize_device(device);
}

void image_loaded(std::uint32_t device, const Library& library, const OffloadImage& image,
                  Time start) {
  record_setup("load image", device, start);
  const bool has_path = library.object && !library.object->path.empty();
  ompt::load_image(device, has_path ? library.object->path.c_str() : nullptr, image.code,
                   module_id(library));
}

void image_unloading(std::uint32_t device, const Library& library) {
  ompt::unload_image(device, module_id(library));
}

}  // namespace baton::observe

BATON_EXPORT void __tgt_set_info_flag(std::uint32_t bits) {
  baton::observe::info::set_bits(bits);
  if (bits != 0) baton::observe::detail::may_be_on = true;
}
