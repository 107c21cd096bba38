// Why a nowait construct could not be queued ahead. Each reason completes "It went late because",
// and is shown to users in the profile's report.
#pragma once

namespace baton {

// Null if there is no such reason.
using Lateness = const char*;

namespace late {
inline constexpr Lateness host_task = "it depends on a task that runs on the host";
inline constexpr Lateness other_device = "it depends on work on another device";
inline constexpr Lateness late_predecessor = "it depends on a construct that went late";
inline constexpr Lateness long_predecessor =
    "it depends on a construct whose copies the host must attend to";
inline constexpr Lateness first_run = "its code had not run before";
inline constexpr Lateness no_queue = "the device's queues were full";
inline constexpr Lateness host_bytes = "it needs host memory that an earlier download will write";
inline constexpr Lateness not_resident =
    "its data is mapped only by a region in flight; keep it resident";
inline constexpr Lateness busy_mapping = "a construct in flight is mapping or unmapping its data";
inline constexpr Lateness unordered_copies = "its copies cannot wait on the device for a kernel";
inline constexpr Lateness shared_scratch = "reductions from clang 16 and 17 take turns";
inline constexpr Lateness on_cpu = "the CPU is its device, and it is not known to be short";
}  // namespace late

}  // namespace baton
