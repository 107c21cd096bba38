// A file that tells other processes "this entry is being compiled", so that they can wait for it.
//
// A claim is advice, and no lock: at worst, ignoring or losing one costs a second compile. Its
// holder keeps touching it. A waiter removes a claim whose holder has died or fallen silent.
#pragma once

#include "common/image/jit/cache_directory.h"

namespace baton::jit {

class Claim {
 public:
  // Holds nothing yet. The directory must outlive the claim.
  Claim(const CacheDirectory& directory, const Key& key);
  Claim(const Claim&) = delete;
  ~Claim();

  // False if someone else holds it. True also if the directory takes no claims, and the caller is
  // on its own.
  bool try_take();

  // The holder calls this a few times a second.
  void show_life() const;

  // Returns once the claim that someone else holds now has gone, or at the deadline.
  void wait_for_holder(std::chrono::steady_clock::time_point deadline) const;

 private:
  const CacheDirectory& directory_;
  const std::string file_name_;
  File file_;
};

}  // namespace baton::jit
