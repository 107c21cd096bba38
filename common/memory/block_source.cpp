#include "common/memory/block_source.h"

#include <cstdlib>
#include <cstring>

namespace baton {
namespace {

class HeapSource final : public BlockSource {
 public:
  Result<void*> allocate(std::size_t size, std::size_t alignment) override {
    void* address = nullptr;
    if (const int error = posix_memalign(&address, alignment, size))
      return fail(ErrorKind::out_of_resources, "posix_memalign failed: {}", std::strerror(error));
    return address;
  }

  void release(void* address) override { std::free(address); }
};

constinit HeapSource heap_source;

// A sanitized build of Baton is there to test the cache, so it keeps that.
#ifdef __SANITIZE_ADDRESS__
constexpr bool is_baton_sanitized = true;
#else
constexpr bool is_baton_sanitized = false;
#endif

}  // namespace

// A weak reference costs no look-up when the device opens.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_handle_no_return();

BlockSource* sanitized_heap() {
  const char* preloaded = std::getenv("LD_PRELOAD");
  const bool has_memcheck = preloaded && std::strstr(preloaded, "vgpreload_memcheck");
  return !is_baton_sanitized && (has_memcheck || __asan_handle_no_return) ? &heap_source : nullptr;
}

}  // namespace baton
