// Supplies blocks one by one in place of a cache, to a tool that must see where each of them ends
// and when it is released. Any thread may call.
#pragma once

#include "baton/result.h"

namespace baton {

class BlockSource {
 public:
  virtual Result<void*> allocate(std::size_t size, std::size_t alignment) = 0;
  virtual void release(void* address) = 0;

 protected:
  ~BlockSource() = default;
};

// The C heap, if AddressSanitizer or valgrind's memcheck is watching it. Otherwise null.
BlockSource* sanitized_heap();

}  // namespace baton
