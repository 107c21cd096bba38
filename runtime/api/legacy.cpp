// Entry points that LLVM's runtime keeps for older compilers and hand-written callers, and those
// that Baton refuses.
#include <utility>

#include "common/base/report.h"
#include "runtime/api/constructs.h"

using namespace baton;

namespace {

using Location = const abi::SourceLocation*;
using Sizes = const std::int64_t*;
using Types = const std::uint64_t*;
using Names = const char* const*;
using Mappers = const abi::Mapper*;

constexpr std::int32_t no_teams = -1;

thread_local std::uint64_t pushed_trip_count = 0;

int run_legacy_region(Location location, std::int64_t device, const void* key,
                      const abi::MapArrays& maps, std::int32_t teams, std::int32_t threads) {
  return run_region(location, device, key,
                    {.version = 2,
                     .count = static_cast<std::uint32_t>(maps.count),
                     .bases = maps.bases,
                     .begins = maps.begins,
                     .sizes = maps.sizes,
                     .types = maps.types,
                     .names = maps.names,
                     .mappers = maps.mappers,
                     .trip_count = std::exchange(pushed_trip_count, 0),
                     .teams = {static_cast<std::uint32_t>(teams)},
                     .threads = {static_cast<std::uint32_t>(threads)}});
}

}  // namespace

// The nowait forms add dependence arguments, which are always empty, and may block.
#define BATON_ALSO_NOWAIT(nowait_name, name) \
  BATON_EXPORT [[gnu::alias(#name)]] decltype(name) nowait_name;

#define BATON_LEGACY_DATA_CONSTRUCT(name, kind)                                                 \
  BATON_EXPORT void name(std::int64_t device, std::uint32_t count, void** bases, void** begins, \
                         Sizes sizes, Types types) {                                            \
    run_data_construct(ConstructKind::kind, false, nullptr, device,                             \
                       {count, bases, begins, sizes, types});                                   \
  }                                                                                             \
  BATON_ALSO_NOWAIT(name##_nowait, name)

BATON_LEGACY_DATA_CONSTRUCT(__tgt_target_data_begin, enter_data)
BATON_LEGACY_DATA_CONSTRUCT(__tgt_target_data_end, exit_data)
BATON_LEGACY_DATA_CONSTRUCT(__tgt_target_data_update, update)

BATON_EXPORT int __tgt_target_teams_mapper(Location location, std::int64_t device, const void* key,
                                           std::uint32_t count, void** bases, void** begins,
                                           Sizes sizes, Types types, Names names, Mappers mappers,
                                           std::int32_t teams, std::int32_t threads) {
  return run_legacy_region(location, device, key,
                           {count, bases, begins, sizes, types, names, mappers}, teams, threads);
}

BATON_EXPORT int __tgt_target_mapper(Location location, std::int64_t device, const void* key,
                                     std::uint32_t count, void** bases, void** begins, Sizes sizes,
                                     Types types, Names names, Mappers mappers) {
  return run_legacy_region(location, device, key,
                           {count, bases, begins, sizes, types, names, mappers}, no_teams, 0);
}

BATON_EXPORT int __tgt_target_teams(std::int64_t device, const void* key, std::uint32_t count,
                                    void** bases, void** begins, Sizes sizes, Types types,
                                    std::int32_t teams, std::int32_t threads) {
  return run_legacy_region(nullptr, device, key, {count, bases, begins, sizes, types}, teams,
                           threads);
}

BATON_EXPORT int __tgt_target(std::int64_t device, const void* key, std::uint32_t count,
                              void** bases, void** begins, Sizes sizes, Types types) {
  return __tgt_target_teams(device, key, count, bases, begins, sizes, types, no_teams, 0);
}

BATON_ALSO_NOWAIT(__tgt_target_teams_nowait_mapper, __tgt_target_teams_mapper)
BATON_ALSO_NOWAIT(__tgt_target_nowait_mapper, __tgt_target_mapper)
BATON_ALSO_NOWAIT(__tgt_target_teams_nowait, __tgt_target_teams)
BATON_ALSO_NOWAIT(__tgt_target_nowait, __tgt_target)

BATON_EXPORT int __tgt_target_kernel_nowait(Location location, std::int64_t device,
                                            std::int32_t /*teams*/, std::int32_t /*threads*/,
                                            const void* key,
                                            const abi::KernelArguments* arguments) {
  return run_region(location, device, key, *arguments);
}

BATON_EXPORT void __kmpc_push_target_tripcount(std::int64_t /*device*/, std::uint64_t trip_count) {
  pushed_trip_count = trip_count;
}

BATON_EXPORT void __kmpc_push_target_tripcount_mapper(Location /*location*/, std::int64_t device,
                                                      std::uint64_t trip_count) {
  __kmpc_push_target_tripcount(device, trip_count);
}

#define BATON_REFUSE(name, feature)                                                         \
  BATON_EXPORT void name() {                                                                \
    report_fatal(#name " is for " feature ", which Baton does not do; use LLVM's runtime"); \
  }

BATON_REFUSE(__tgt_activate_record_replay, "kernel record and replay")
BATON_REFUSE(__tgt_target_kernel_replay, "kernel record and replay")
BATON_REFUSE(llvmLaunchKernel, "CUDA-style launches (-foffload-via-llvm)")
BATON_REFUSE(__llvmPushCallConfiguration, "CUDA-style launches (-foffload-via-llvm)")
BATON_REFUSE(__llvmPopCallConfiguration, "CUDA-style launches (-foffload-via-llvm)")
