// The omp_* routines' work on devices, as those who watch see it.
#pragma once

#include "runtime/construct/explicit_copy.h"
#include "runtime/observe/hooks.h"
#include "runtime/observe/ompt.h"

// In the exported function itself.
#define BATON_THIS_ROUTINE (::baton::observe::Routine{__func__, __builtin_return_address(0)})

namespace baton::observe {

struct Routine {
  const char* name;
  const void* caller;
};

// Those of explicit_copy.h, on behalf of a routine.
Result<> copy_and_wait(const Routine& routine, TargetDevice* to, TargetDevice* from,
                       std::span<const Copy> copies);
Result<> fill_and_wait(const Routine& routine, TargetDevice* device, void* address, std::byte value,
                       std::size_t size);

// Spans a routine that allocates, frees or associates memory. One without a device is not seen.
class MemoryCall {
 public:
  MemoryCall(const Routine& routine, const Operation& operation)
      : routine_(routine), operation_(operation), is_seen_(may_be_on() && operation.device) {
    if (is_seen_) [[unlikely]]
      begin();
  }
  ~MemoryCall() {
    if (is_seen_) [[unlikely]]
      end();
  }
  MemoryCall(const MemoryCall&) = delete;

  void set_storage(const void* address) { operation_.storage = address; }

 private:
  void begin();
  void end();

  const Routine routine_;
  Operation operation_;
  const bool is_seen_;
  Time start_;
  ompt::Scope scope_{routine_.caller};
};

}  // namespace baton::observe
