// The kernels that are running, and the verdict on each access that is seen. Hold the Lock.
#pragma once

#include <optional>

#include "baton/simulator.h"
#include "runtime/observe/check/section.h"

namespace baton::observe::check {

// One run of a region's kernel.
struct Kernel {
  // A value that the kernel gets, and that was not translated to a device address.
  struct Argument {
    std::uint64_t* slot;
    const std::string* name;
    bool is_unmapped_pointer;  // Otherwise it was passed by value, and may be anything.
  };

  const Place* place = nullptr;
  std::uint32_t device = 0;
  bool uses_host_memory = false;  // The device does so by its settings.
  std::vector<Argument> arguments;
  std::vector<std::shared_ptr<Section>> sections;  // Those that it is known to have the address of.

  std::uint64_t launch = 0;    // Counts all of the process's launches, from 1.
  bool is_close_look = false;  // The region's runs 1, 2, 4, 16, 64... get the costly checks.
};

struct Access {
  Range range;
  bool reads = false;
  bool writes = false;
  bool may_overreach = false;  // The C library's string functions read past the ends on purpose.
};

// A read that is a mistake if its value matters.
struct Suspicion {
  Finding finding;
  bool is_wholly_unset = false;
  bool is_in_long_gap = false;  // The unset bytes around it are too many for a struct's padding.
  bool is_partly_set = false;   // It loads a vector, whose unset lanes may go unused.
  bool is_far_outside = false;  // No wide load of the section's own bytes reaches there.
  bool may_be_chance = false;   // A kernel may have written that very value.
};

class Kernels {
 public:
  // It must stay where it is until `end`.
  void begin(Kernel& kernel);
  void end(const Kernel& kernel);
  void forget_running() { running_.clear(); }

  std::uint64_t launch_count() const { return launch_count_; }
  const std::vector<const Kernel*>& running() const { return running_; }

  // For an access by a thread that did not start the kernel. Null if none is running.
  const Kernel* likely_user_of(const Section& section) const;

 private:
  std::vector<const Kernel*> running_;
  std::map<const Place*, std::uint64_t> runs_;
  std::uint64_t launch_count_ = 0;
};

Kernels& kernels();

// Call before the access takes place, with its bytes readable. Adds what is certain already.
std::optional<Suspicion> judge(const Kernel& kernel, Section& section, const Access& access);

// Adds the finding, as an error or a warning, unless the use clears it. A value that
// `is_selected` went into a choice between two, and may have lost.
void conclude(const Suspicion& suspicion, ValueUse use, bool is_selected = false);

}  // namespace baton::observe::check
