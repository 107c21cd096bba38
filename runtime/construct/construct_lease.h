// Lends a Construct to the calling thread. Each thread keeps the one that it used last, so that
// threads share nothing on their way to a device.
#pragma once

#include "runtime/construct/construct.h"

namespace baton {

class ConstructLease {
 public:
  explicit ConstructLease(TargetDevice& device)
      : construct_(kept_ && &kept_->device() == &device ? std::exchange(kept_, nullptr)
                                                        : &take_from_pool(device)) {}

  ~ConstructLease() {
    if (!construct_) return;
    if (Construct* displaced = std::exchange(kept_, construct_)) [[unlikely]]
      return_to_pool(*displaced);
  }

  ConstructLease(const ConstructLease&) = delete;

  Construct* operator->() const { return construct_; }

  // The caller must return it to the pool in the end.
  Construct& release() { return *std::exchange(construct_, nullptr); }
  static void return_to_pool(Construct& idle) { idle.device().constructs().give_back(idle); }

 private:
  static Construct& take_from_pool(TargetDevice& device);

  // A plain pointer: thread_local objects are destroyed before exit handlers, which may offload.
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local Construct* kept_ =
      nullptr;

  Construct* construct_;
};

}  // namespace baton
