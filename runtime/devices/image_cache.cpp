#include "runtime/devices/image_cache.h"

#include <algorithm>
#include <ranges>

#include "common/base/report.h"
#include "runtime/mapping/table_routines.h"
#include "runtime/observe/observers.h"

namespace baton {

Result<> ImageCache::wait_until_current(const Registry::Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  // A thread that raced for the lock may bring older news than the cache has.
  if (snapshot.taken_at < epoch_) return {};
  epoch_ = snapshot.taken_at;
  follow(snapshot);

  // One that fails is tried again by the next call, since a routine's failure is not fatal.
  for (Resident& resident : residents_) {
    const Library& library = *resident.library;
    if (resident.image || (library.variables.empty() && library.indirect_functions.empty() &&
                           library.constructors.empty()))
      continue;
    // A library with no image for this device is an error only if one of its regions runs here.
    if (const auto image = home_.backend.select_image(home_.index, library.images))
      BATON_TRY(load(resident, *image));
  }
  return {};
}

void ImageCache::follow(const Registry::Snapshot& snapshot) {
  bool has_changed = false;
  residents_.remove_if([&](Resident& resident) {
    if (std::ranges::count(snapshot.libraries, resident.library) > 0) return false;
    unload(resident);
    return has_changed = true;
  });
  for (const auto& library : snapshot.libraries) {
    if (std::ranges::count(residents_, library, &Resident::library) > 0) continue;
    residents_.emplace_back(library);
    has_changed = true;
  }

  if (!has_changed) return;
  sites_.clear();
  for (Resident& resident : residents_)
    for (const auto& [key, kernel_name] : resident.library->regions)
      sites_.try_emplace(key, &resident, kernel_name);
}

Result<Region> ImageCache::wait_for_region(const void* key) {
  const std::lock_guard lock(mutex_);
  const auto site = sites_.find(key);
  if (site == sites_.end())
    return fail(
        "no library has registered this region; link the program with -fopenmp-targets or "
        "--offload-arch, as it was compiled");
  Resident& resident = *site->second.resident;
  const Library& library = *resident.library;
  if (!resident.image)
    BATON_TRY(load(resident, BATON_TRY(home_.backend.select_image(home_.index, library.images))));
  return Region{BATON_TRY(resident.image->wait_for_kernel(site->second.kernel_name)),
                library.is_from_clang_17_or_older()};
}

Result<> ImageCache::load(Resident& resident, const OffloadImage& image) {
  const Library& library = *resident.library;
  const auto start = observe::now();
  auto loaded = LoadedImage::load_and_wait(
      home_.context, image,
      {home_.device.number, home_.device.host_number, library.indirect_functions, library.name()});
  if (!loaded)
    return fail(loaded.error().kind, "loading the {} image of {} failed: {}", image.kind(),
                library.name(), loaded.error().message);
  resident.image = *std::move(loaded);
  observe::Observers::tell_once(&observe::Observer::image_loaded, home_.device, library, image.code,
                                start);
  auto constructed = construct(resident);
  if (!constructed) unload(resident);
  return constructed;
}

Result<> ImageCache::construct(Resident& resident) {
  BATON_TRY(map_symbols(resident));
  BATON_TRY(resident.image->module().wait_for_constructors());
  for (const std::string& constructor : resident.library->constructors)
    BATON_TRY(resident.image->run_and_wait(constructor));
  resident.is_constructed = true;
  return {};
}

Result<> ImageCache::map_symbols(Resident& resident) {
  // Two libraries that define one inline variable share the host's; the first has the mapping.
  const auto map = [&](const void* host, std::size_t size, std::byte* device) {
    if (map_symbol(home_.device.table, host, size, device)) resident.mapped_symbols.push_back(host);
  };
  const Library& library = *resident.library;
  for (const auto& [address, size, name] : library.variables) {
    const Global global = BATON_TRY(resident.image->variable(name, size));
    // With unified memory every variable is a pointer to the host's.
    if (library.requirements & abi::requirement::unified_shared_memory)
      BATON_TRY(resident.image->write_and_wait(global, address, size));
    map(address, size, static_cast<std::byte*>(global.address));
  }
  // A pointer to an indirect function is then translated like any other that a region uses.
  for (const auto& function : library.indirect_functions)
    if (function.table_bytes == 0)
      map(function.host_address, 1, BATON_TRY(resident.image->wait_for_address(function)));
  return {};
}

void ImageCache::wait_for_destructors() {
  const std::lock_guard lock(mutex_);
  for (Resident& resident : std::views::reverse(residents_)) run_destructors(resident);
}

void ImageCache::run_destructors(Resident& resident) {
  if (!std::exchange(resident.is_constructed, false)) return;
  const auto run = [&]() -> Result<> {
    for (const std::string& destructor : std::views::reverse(resident.library->destructors))
      BATON_TRY(resident.image->run_and_wait(destructor));
    return resident.image->module().wait_for_destructors();
  };
  if (const auto result = run(); !result && result.error().kind != ErrorKind::driver_gone)
    report(fmt::format("warning: the device destructors of {} failed on device {}: {}",
                       resident.library->name(), home_.device.number, result.error().message));
}

void ImageCache::unload(Resident& resident) {
  run_destructors(resident);
  if (resident.image)
    observe::Observers::tell_once(&observe::Observer::image_unloading, home_.device,
                                  *resident.library);
  for (const void* host : std::exchange(resident.mapped_symbols, {}))
    unmap_symbol(home_.device.table, host);
  resident.image.reset();
}

}  // namespace baton
