// What the runtime tells those who watch it: the profile, LIBOMPTARGET_INFO, an OMPT tool and the
// checker.
//
// An observer follows one activity at a time, and is called with no lock of the table's held, by
// whichever thread attends to that activity.
#pragma once

#include "common/image/kernel_plan.h"
#include "runtime/mapping/mapping.h"
#include "runtime/program/library.h"

namespace baton::observe {

using Time = std::chrono::steady_clock::time_point;

inline Time now() { return std::chrono::steady_clock::now(); }

// An open device. It lasts as long as the process.
struct ObservedDevice {
  std::uint32_t number;
  std::uint32_t host_number;  // OpenMP's number for the initial device.
  const DeviceContext& context;
  MappingTable& table;
  bool is_simulated;  // Looked up only for a profile.
};

inline std::uint64_t volume(const std::array<std::uint32_t, 3>& sizes) {
  return std::uint64_t{sizes[0]} * sizes[1] * sizes[2];
}

// One run of a construct, or of a routine such as omp_target_memcpy.
struct Activity {
  const char* name = nullptr;
  const void* caller = nullptr;
  const ObservedDevice* device = nullptr;  // Null for a routine that involves only the host.
  const abi::SourceLocation* location = nullptr;
  const KernelPlan* kernel = nullptr;  // Of a region, once it has been mapped.
  const Launch* launch = nullptr;
  const Mapping* mapping = nullptr;  // Of a construct.
  std::optional<std::uint32_t> queue_number;
};

// One thing that an activity does on a device, as the user thinks of it.
struct Operation {
  // In the order of ompt_target_data_op_t.
  enum class Kind : std::uint8_t {
    allocate,
    upload,
    download,
    release,
    associate,
    disassociate,
    launch,
  };

  Kind kind;
  const ObservedDevice* device;
  const void* host = nullptr;
  const void* storage = nullptr;  // On the device.
  std::size_t size = 0;
  const ObservedDevice* peer = nullptr;  // For a download to another device, at the address `host`.
};

using Operations = std::span<const Operation>;

// What a device did for one job of an activity, by its own clock.
struct DeviceWork {
  const ObservedDevice& device;
  std::uint32_t queue_number;
  bool is_in_lane;  // Then the number is the lane's.
  std::span<const TimedPhase> phases;

  DeviceWork(const ObservedDevice& where, std::uint32_t own_queue, const JobTimer& timer)
      : device(where),
        queue_number(timer.lane.value_or(own_queue)),
        is_in_lane(timer.lane.has_value()),
        phases(timer.phases()) {}
};

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void device_opened(const ObservedDevice& /*device*/, Time /*start*/) {}
  virtual void image_loaded(const ObservedDevice& /*device*/, const Library& /*library*/,
                            Image /*code*/, Time /*start*/) {}
  virtual void image_unloading(const ObservedDevice& /*device*/, const Library& /*library*/) {}

  // An activity's events follow, in their order. A routine has no call, and is never `mapped`.
  virtual void began(const Activity& /*activity*/, const ConstructCall* /*call*/) {}
  virtual void mapped(const Activity& /*activity*/) {}

  // These two come in pairs, around operations that run as a whole.
  virtual void starting(const Activity& /*activity*/, Operations /*operations*/) {}
  virtual void done(const Activity& /*activity*/, Operations /*operations*/,
                    const Job::Costs& /*costs*/) {}

  // Between a pair, for each job. Times cost driver calls, so they are taken only if some observer
  // wants them for the activity that has begun.
  virtual bool wants_device_times() const { return false; }
  virtual void device_worked(const Activity& /*activity*/, const DeviceWork& /*work*/) {}

  // Between a pair: the calling thread leaves the operations in flight.
  virtual void parking() {}

  virtual void removed(const Activity& /*activity*/, const Entry& /*entry*/) {}
  virtual void ended(const Activity& /*activity*/) {}

  // At any point: the process is about to end with an error.
  virtual void failing(const Activity& /*activity*/) {}
};

}  // namespace baton::observe
