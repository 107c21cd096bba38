// Stands in for the functions of libc and libdrm through which ROCr reaches the kernel. They serve
// /dev/kfd, the GPUs' render nodes and the driver's part of /sys, and pass everything else on.
//
// They may run before any constructor, in any process that inherits LD_PRELOAD, so nothing starts
// until a path of ours is opened.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <utility>

#include "sim/core/process.h"
#include "sim/core/report.h"
#include "sim/kfd/buffers.h"
#include "sim/kfd/ioctls.h"
#include "sim/kfd/machine.h"
#include "sim/kfd/sysfs.h"

namespace baton::sim::kfd {
namespace {

std::atomic<bool> driver_is_open;

// The function that would have been called without this library.
#define BATON_NEXT(name)                                                                   \
  ([] {                                                                                    \
    static const auto next = reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name)); \
    return next;                                                                           \
  }())

int fail_with(int error) {
  errno = error;
  return -1;
}

bool is_device_file(const char* path) {
  if (path == nullptr) return false;
  const std::string_view name = path;
  return name == "/dev/kfd" || (driver_is_open && name.starts_with("/dev/dri/renderD"));
}

int open_device_file() {
  if (in_forked_child()) {
    print_line("a process that was forked after the kernel driver started cannot open it");
    return fail_with(EBUSY);
  }
  start_process();
  check_calls_to_fail();
  if (machine().gpu_count == 0) return fail_with(ENOENT);
  const int descriptor = buffers().open_file();
  driver_is_open = true;
  return descriptor;
}

bool is_in_topology(const char* path) {
  return path != nullptr && std::string_view(path).starts_with(kTopologyFolder);
}

std::FILE* open_topology_file(const char* path) {
  const std::optional<std::string> text = read_topology_file(path + kTopologyFolder.size());
  errno = ENOENT;
  std::FILE* file = text ? fmemopen(nullptr, text->size() + 1, "w+") : nullptr;
  if (file == nullptr) return nullptr;
  std::fputs(text->c_str(), file);
  std::fseek(file, 0, SEEK_SET);
  return file;
}

// A folder of the topology that this thread is reading. Its handle is that of a real folder, so
// that the functions which we do not replace can take it.
struct Listing {
  DIR* handle;
  std::vector<std::string> names;
  size_t next = 0;
  dirent entry{};
};
thread_local Listing* open_listing;

DIR* open_topology_folder(const char* path) {
  if (open_listing != nullptr) stop("listing two folders of the topology at once is not simulated");
  std::vector<std::string> names = list_topology_folder(path + kTopologyFolder.size());
  errno = ENOENT;
  DIR* handle = names.empty() ? nullptr : BATON_NEXT(opendir)("/");
  if (handle != nullptr) open_listing = new Listing{handle, std::move(names)};
  return handle;
}

bool is_listing(DIR* folder) { return open_listing != nullptr && open_listing->handle == folder; }

dirent* next_entry(Listing& listing) {
  if (listing.next == listing.names.size()) return nullptr;
  listing.entry = {};
  listing.names[listing.next++].copy(listing.entry.d_name, sizeof listing.entry.d_name - 1);
  return &listing.entry;
}

// The start of libdrm's amdgpu_gpu_info, as far as ROCr reads it.
struct GpuInfo {
  uint32_t pci_device;
  uint32_t revisions[2];
  uint32_t family;
  uint32_t unused[14];
  uint32_t timestamp_kilohertz;
};

}  // namespace

// Each definition has a name of its own, and is exported under those that the linker knows. On
// x86-64, the functions that end in 64 are the same as those that do not.
#define BATON_EXPORT_AS(name, function) \
  [[gnu::visibility("default"),         \
    gnu::alias(#function)]] decltype(function) exported_##name __asm__(#name)

extern "C" {

int kfd_open(const char* path, int flags, ...) {
  if (is_device_file(path)) return open_device_file();
  va_list rest;
  va_start(rest, flags);
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return BATON_NEXT(open)(path, flags, mode);
}
BATON_EXPORT_AS(open, kfd_open);
BATON_EXPORT_AS(open64, kfd_open);

int kfd_ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* arguments = va_arg(rest, void*);
  va_end(rest);
  if (!driver_is_open || !buffers().is_file(descriptor)) {
    return BATON_NEXT(ioctl)(descriptor, request, arguments);
  }
  const int error = serve_ioctl(request, arguments);
  return error == 0 ? 0 : fail_with(error);
}
BATON_EXPORT_AS(ioctl, kfd_ioctl);

std::FILE* kfd_fopen(const char* path, const char* mode) {
  return is_in_topology(path) ? open_topology_file(path) : BATON_NEXT(fopen)(path, mode);
}
BATON_EXPORT_AS(fopen, kfd_fopen);
BATON_EXPORT_AS(fopen64, kfd_fopen);

DIR* kfd_opendir(const char* path) {
  return is_in_topology(path) ? open_topology_folder(path) : BATON_NEXT(opendir)(path);
}
BATON_EXPORT_AS(opendir, kfd_opendir);

dirent* kfd_readdir(DIR* folder) {
  return is_listing(folder) ? next_entry(*open_listing) : BATON_NEXT(readdir)(folder);
}
BATON_EXPORT_AS(readdir, kfd_readdir);
BATON_EXPORT_AS(readdir64, kfd_readdir);

int kfd_closedir(DIR* folder) {
  if (is_listing(folder)) delete std::exchange(open_listing, nullptr);
  return BATON_NEXT(closedir)(folder);
}
BATON_EXPORT_AS(closedir, kfd_closedir);

// The real libdrm would look for the GPU in /dev and /sys. Here a device's handle is its
// descriptor.
#pragma GCC visibility push(default)

int drmOpenRender(int) { return open_device_file(); }

int drmClose(int descriptor) { return close(descriptor); }

int amdgpu_device_initialize(int descriptor, uint32_t* major, uint32_t* minor, intptr_t* device) {
  *major = 3;
  *minor = 54;
  *device = descriptor;
  return 0;
}

int amdgpu_device_deinitialize(intptr_t) { return 0; }

int amdgpu_device_get_fd(intptr_t) { return open_device_file(); }

const char* amdgpu_get_marketing_name(intptr_t) { return "Simulated AMD GPU"; }

int amdgpu_query_gpu_info(intptr_t, GpuInfo* info) {
  constexpr uint32_t kGfx9Family = 141;
  *info = {.pci_device = machine().model.pci_device,
           .family = kGfx9Family,
           .timestamp_kilohertz = gfx9::kRealTimeClockHertz / 1000};
  return 0;
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace baton::sim::kfd
