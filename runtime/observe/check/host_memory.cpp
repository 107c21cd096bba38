#include "runtime/observe/check/host_memory.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace baton::observe::check {
namespace {

// tools/check/heap_library.c has these two.
int (*find_recorded_block)(std::uintptr_t, std::uintptr_t*, std::size_t*) = nullptr;
void (*count_kernels)(int) = nullptr;

void* (*first_poisoned_byte)(void*, std::size_t) = nullptr;
const char* (*locate_in_asan)(void*, char*, std::size_t, void**, std::size_t*) = nullptr;

template <class Function>
void look_up_globally(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

void find_heap_records() {
  look_up_globally(find_recorded_block, "baton_heap_find");
  look_up_globally(count_kernels, "baton_heap_count_kernels");
  look_up_globally(first_poisoned_byte, "__asan_region_is_poisoned");
  look_up_globally(locate_in_asan, "__asan_locate_address");
}

std::optional<HeapBlock> find_heap_block(std::uintptr_t address) {
  std::uintptr_t begin = 0;
  std::size_t size = 0;
  if (const int found = find_recorded_block ? find_recorded_block(address, &begin, &size) : 0)
    return HeapBlock{Range::at(begin, size), found == 2};

  // On x86-64, AddressSanitizer's heap lies in one of these two ranges, by its version.
  const bool may_be_asans = address >> 44 == 5 || address >> 44 == 6;
  void* const pointer = reinterpret_cast<void*>(address);
  if (!may_be_asans || !locate_in_asan || !first_poisoned_byte || first_poisoned_byte(pointer, 1))
    return std::nullopt;
  void* start = nullptr;
  const bool is_heap = std::strcmp(locate_in_asan(pointer, nullptr, 0, &start, &size), "heap") == 0;
  if (!is_heap || !Range::at(start, size).contains(address)) return std::nullopt;
  return HeapBlock{Range::at(start, size), false};
}

void count_running_kernels(int change) {
  if (count_kernels) count_kernels(change);
}

// These two call the kernel directly, since a sanitizer would take them for accesses.
bool has_host_pages(Range range) {
  const Range pages = range.rounded_out(page_bytes);
  return syscall(SYS_msync, pages.begin, pages.size(), MS_ASYNC) == 0 || errno != ENOMEM;
}

bool try_read_host(Range range, std::byte* into) {
  const iovec to = {into, range.size()};
  const iovec from = {range.pointer(), range.size()};
  return syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL) ==
         static_cast<long>(range.size());
}

}  // namespace baton::observe::check
