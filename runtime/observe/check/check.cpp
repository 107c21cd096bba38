#include "runtime/observe/check/check.h"

#include <dlfcn.h>
#include <pthread.h>

#include "common/base/once.h"
#include "common/base/report.h"
#include "runtime/observe/check/copies.h"
#include "runtime/observe/check/cpu_queue.h"
#include "runtime/observe/check/host_memory.h"
#include "runtime/observe/check/host_pointers.h"
#include "runtime/observe/check/lock.h"
#include "runtime/observe/check/storage.h"

namespace baton::observe::check {
namespace {

constinit std::atomic<bool> is_checking = false;

void continue_in_child() {
  findings().leave_parents_log();
  kernels().forget_running();
  sections().for_each_live([](Section& section) { section.is_inherited = true; });
  Lock::release();
}

// This runs after the program's own destructors, which may still unmap.
[[gnu::destructor]] void check_what_is_left() {
  if (!is_checking || Lock::is_held_here()) return;
  const Lock lock;
  note_exit();
}

void on_simulated_access(const SimulatedAccess& seen) {
  const Lock lock;
  if (seen.has_faulted) return explain_fault(seen.address);
  const auto section = sections().around(seen.address);
  const Kernel* kernel = section ? kernels().likely_user_of(*section) : nullptr;
  if (!kernel) return;
  Access access = {Range::at(seen.address, seen.size), seen.reads, seen.writes};
  // The compiler reads a byte or two as part of the aligned word around them.
  const Range inside = access.range.within(section->bytes);
  if (!seen.writes && seen.size == 4 && seen.address % 4 == 0 && !inside.empty())
    access.range = inside;
  if (const auto suspicion = judge(*kernel, *section, access)) conclude(*suspicion, seen.use);
}

Result<> take_over_simulated(DeviceContext& context) {
  void* driver = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* watch = driver ? dlsym(driver, "baton_sim_watch") : nullptr;
  void* find_bytes = driver ? dlsym(driver, "baton_sim_bytes") : nullptr;
  if (context.info().vendor != Vendor::amd || !watch || !find_bytes)
    return fail(
        "`baton check` needs the CPU or the simulated AMD GPU as the device, and not {}; a script "
        "must leave LIBOMPTARGET_PLUGIN and the start of LD_LIBRARY_PATH as they are",
        context.info().name);
  reinterpret_cast<decltype(&baton_sim_watch)>(watch)(on_simulated_access);
  context.memory(MemoryKind::device)
      .keep_blocks_apart(
          make_simulated_storage(context.device(), reinterpret_cast<FindBytes>(find_bytes)));
  return {};
}

}  // namespace

bool start() {
  if (settings().check_folder.empty()) return false;
  return made_once([] {
    find_heap_records();
    if (const auto opened = findings().open(settings().check_folder); !opened)
      report_fatal(opened.error().message);
    pthread_atfork(Lock::acquire, Lock::release, continue_in_child);
    is_checking = true;
    return &is_checking;
  });
}

std::string plugin_list(const Registry::Snapshot& program) {
  if (settings().check_folder.empty() || !settings().plugins.empty()) return settings().plugins;
  bool has_amd_code = false;
  for (const auto& library : program.libraries) {
    for (const OffloadImage& image : library->images) {
      const std::string kind = image.kind();
      if (kind.starts_with("x86")) return "host";
      has_amd_code |= kind == "AMDGPU" || kind.starts_with("amdgcn");
    }
  }
  return has_amd_code ? "amdgpu" : "host";
}

Result<> take_over(DeviceContext& context) {
  if (!is_checking) return {};
  if (!context.properties().runs_host_code) return take_over_simulated(context);
  context.memory(MemoryKind::device).keep_blocks_apart(make_cpu_storage());
  context.wrap_queues(watch_cpu_queue);
  return {};
}

void allow_host_range(const void* host, std::size_t size) {
  if (!is_checking) return;
  const Lock lock;
  allow_for_kernels(Range::at(host, std::max<std::size_t>(size, 1)));
}

}  // namespace baton::observe::check
