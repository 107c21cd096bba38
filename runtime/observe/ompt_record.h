// The records of OMPT's device tracing, laid out as in omp-tools.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/observe/observer.h"

namespace baton::observe::ompt {

using Id = std::uint64_t;

// ompt_device_time_t. Every device's is nanoseconds of the host's monotonic clock.
using DeviceTime = std::uint64_t;

inline DeviceTime device_time(Time time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

// Those values of ompt_callbacks_t that have records here.
enum class RecordType : std::int32_t {
  target = 8,
  data_op = 9,
  submit = 10,
  target_emi = 33,
  data_op_emi = 34,
  submit_emi = 35,
};

struct TargetRecord {
  std::int32_t kind;
  std::int32_t endpoint;
  std::int32_t device;
  Id task;
  Id target;
  const void* caller;
};

struct DataRecord {
  Id operation;
  std::int32_t kind;
  const void* from;
  std::int32_t from_device;
  const void* to;
  std::int32_t to_device;
  std::size_t size;
  DeviceTime end;
  const void* caller;
};

struct KernelRecord {
  Id operation;
  std::uint32_t requested_teams;
  std::uint32_t granted_teams;
  DeviceTime end;
};

// ompt_record_ompt_t.
struct Record {
  RecordType type;
  DeviceTime time;
  Id thread;
  Id target;
  union {
    DataRecord of_data;
    TargetRecord of_target;
    KernelRecord of_kernel;
  };
};
static_assert(sizeof(Record) == 104 && offsetof(Record, of_data) == 32);

}  // namespace baton::observe::ompt
