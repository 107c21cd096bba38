#include "runtime/observe/check/host_pointers.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "common/base/once.h"
#include "runtime/observe/check/host_memory.h"
#include "runtime/observe/check/lock.h"
#include "runtime/observe/check/page_watch.h"
#include "runtime/program/loaded_object.h"
#include "runtime/program/registry.h"

namespace baton::observe::check {
namespace {

// With these bits an address is the operating system's, and a fault reports it in full.
constexpr std::uintptr_t forbidden_bits = 0xffff'8000'0000'0000;
constexpr std::size_t searched_bytes_per_section = page_bytes;
constexpr std::size_t most_searched_sections = 256;
constexpr int most_probes_per_launch = 4;
constexpr unsigned probe_seconds = 2;

struct HostPointer {
  void* slot;
  std::uintptr_t value;
  Finding finding;
  bool is_unmapped_argument = false;
};

struct ProbeResult {
  std::atomic<std::uintptr_t> followed;  // A host address.
  std::atomic<bool> has_finished;
};

constinit ProbeResult* probe_result = nullptr;  // Set only in the child.

RangeSet& allowed_memory() {
  return made_once([] { return new RangeSet; });
}

Range own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* floor = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &floor, &size);
  pthread_attr_destroy(&attributes);
  return Range::at(floor, size);
}

// How sure it must be that a word is a pointer at all.
enum class Origin : std::uint8_t { word_in_section, argument_by_value, unmapped_pointer };

bool is_host_address(std::uintptr_t value, Origin origin, Range stack) {
  if (value < page_bytes || (value & forbidden_bits) || sections().around(value) ||
      allowed_memory().covers(Range::at(value, 1)))
    return false;
  if (const auto block = find_heap_block(value)) return !block->may_be_a_kernels;
  if (stack.contains(value)) return true;
  if (origin == Origin::word_in_section) return false;
  // The host plugin loads device images from there.
  const auto object = find_loaded_object(reinterpret_cast<const void*>(value));
  return object ? !object->path.starts_with("/proc/") : origin == Origin::unmapped_pointer;
}

std::vector<HostPointer> find_in_arguments(const Kernel& kernel, Range stack, bool by_value_too) {
  std::vector<HostPointer> found;
  for (const auto& [slot, name, is_unmapped] : kernel.arguments) {
    const Origin origin = is_unmapped ? Origin::unmapped_pointer : Origin::argument_by_value;
    if ((!is_unmapped && !by_value_too) || !is_host_address(*slot, origin, stack)) continue;
    const Finding finding = {.kind = Kind::host_pointer,
                             .place = kernel.place,
                             .subject = {.name = name, .device = kernel.device},
                             .launch = kernel.launch};
    found.push_back({slot, *slot, finding, is_unmapped});
  }
  return found;
}

std::vector<HostPointer> find_host_pointers(const Kernel& kernel, Range stack) {
  std::vector<HostPointer> found = find_in_arguments(kernel, stack, true);
  const std::size_t count = std::min(kernel.sections.size(), most_searched_sections);
  for (const auto& section : std::span(kernel.sections).first(count)) {
    if (section->is_released) continue;
    const Range searched = section->bytes.within(
        Range::at(section->bytes.rounded_out(8).begin, searched_bytes_per_section));
    const bool was_used = section->is_used;
    page_watch().open_for_host(section, searched);
    if (kernels().running().size() == 1) section->is_used = was_used;
    for (std::uintptr_t at = (searched.begin + 7) & -8; at + 8 <= searched.end; at += 8) {
      std::uintptr_t value = 0;
      std::memcpy(&value, section->view(at), sizeof value);
      if (!is_host_address(value, Origin::word_in_section, stack)) continue;
      Finding finding = section->finding(Kind::held_host_pointer, kernel.place, Range::at(at, 8));
      finding.launch = kernel.launch;
      found.push_back({section->view(at), value, finding});
    }
  }
  return found;
}

// Indices are seldom negative, so a pointer below the address is likelier than one above it.
std::size_t distance_from(const HostPointer& pointer, std::uintptr_t address) {
  return address >= pointer.value ? address - pointer.value : (pointer.value - address) * 1024;
}

auto nearest_to(std::vector<HostPointer>& pointers, std::uintptr_t address) {
  return std::ranges::min_element(
      pointers, {}, [&](const HostPointer& each) { return distance_from(each, address); });
}

void on_fault_in_probe(int /*number*/, siginfo_t* signal, void* /*context*/) {
  const auto address = reinterpret_cast<std::uintptr_t>(signal->si_addr);
  if ((address & forbidden_bits) == forbidden_bits) {
    probe_result->followed = address & ~forbidden_bits;
  } else if (signal->si_code == SEGV_ACCERR && sections().around(address) &&
             mprotect(Range::page_of(address).pointer(), page_bytes, PROT_READ | PROT_WRITE) == 0) {
    return;
  }
  _exit(0);
}

// The child shares no file with the program, so that the kernel's output appears only once.
[[noreturn]] void run_probe(std::span<const HostPointer> pointers,
                            const std::function<void()>& run) {
  if (syscall(SYS_close_range, 0U, ~0U, 0U) != 0)
    for (int file = 0; file < 1024; ++file) close(file);
  struct sigaction action = {};
  action.sa_handler = [](int) { _exit(0); };
  for (const int number : {SIGALRM, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP})
    sigaction(number, &action, nullptr);
  action.sa_sigaction = on_fault_in_probe;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  sigprocmask(SIG_SETMASK, &action.sa_mask, nullptr);
  std::atexit([] { _exit(0); });
  alarm(probe_seconds);

  sections().for_each_live([](Section& section) { page_watch().open_all(section); });
  for (const HostPointer& pointer : pointers) {
    const std::uintptr_t forbidden = pointer.value | forbidden_bits;
    std::memcpy(pointer.slot, &forbidden, sizeof forbidden);
  }
  run();
  probe_result->has_finished = true;
  _exit(0);
}

// The host address that the kernel went to; 0 if it went to none; nothing if that is not known.
std::optional<std::uintptr_t> wait_for_probe(std::span<const HostPointer> pointers,
                                             const std::function<void()>& run) {
  void* shared =
      mmap(nullptr, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return std::nullopt;
  auto* result = new (shared) ProbeResult();
  const pid_t child = fork();
  if (child == 0) {
    probe_result = result;
    run_probe(pointers, run);
  }
  while (child > 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  std::optional<std::uintptr_t> followed = result->followed.load();
  if (followed == 0 && !result->has_finished) followed.reset();
  munmap(shared, page_bytes);
  return followed;
}

bool is_settled(const HostPointer& pointer) { return findings().knows(pointer.finding); }

}  // namespace

void allow_for_kernels(Range range) { allowed_memory().insert(range); }

void probe_host_pointers(const Kernel& kernel, const std::function<void()>& run) {
  if (kernel.uses_host_memory) return;
  const Range stack = kernel.is_close_look ? own_stack() : Range();
  std::vector<HostPointer> pointers;
  {
    const Lock lock;
    pointers = kernel.is_close_look ? find_host_pointers(kernel, stack)
                                    : find_in_arguments(kernel, stack, false);
    for (const HostPointer& pointer : pointers)
      if (pointer.is_unmapped_argument && is_settled(pointer)) findings().add(pointer.finding);
    std::erase_if(pointers, is_settled);
  }
  if (!kernel.is_close_look || pointers.empty() || registry().snapshot().requires_unified_memory)
    return;

  for (int probes = 0; probes < most_probes_per_launch && !pointers.empty(); ++probes) {
    const std::optional<std::uintptr_t> followed = wait_for_probe(pointers, run);
    const Lock lock;
    if (!followed) {
      for (HostPointer& pointer : pointers) {
        pointer.finding.kind = Kind::maybe_host_pointer;
        if (pointer.is_unmapped_argument) findings().add(pointer.finding);
      }
    }
    // A kernel may add the distance from a host pointer to a device address.
    if (followed.value_or(0) == 0 || sections().around(*followed)) return;
    findings().add(nearest_to(pointers, *followed)->finding);
    std::erase_if(pointers, is_settled);
  }
}

void explain_fault(std::uintptr_t address) {
  constexpr std::size_t farthest_reach = std::size_t{1} << 30;
  if (kernels().running().empty()) return;
  for (const Kernel* kernel : kernels().running()) {
    // The thread that started the kernel is another, so anything near the address will do.
    auto pointers = find_host_pointers(*kernel, Range{address - (1 << 20), address + 1});
    const auto nearest = nearest_to(pointers, address);
    if (nearest != pointers.end() && distance_from(*nearest, address) < farthest_reach)
      return findings().add(nearest->finding);
  }
  const Kernel& kernel = *kernels().running().back();
  findings().add({.kind = Kind::stray_access,
                  .place = kernel.place,
                  .subject = {.device = kernel.device},
                  .detail = address});
}

}  // namespace baton::observe::check
