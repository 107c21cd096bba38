// What compiled constructs call.
#include "runtime/api/constructs.h"

#include "runtime/clauses/clauses.h"

using namespace baton;

// The teams and threads parameters repeat what the arguments say.
BATON_EXPORT int __tgt_target_kernel(const abi::SourceLocation* location, std::int64_t device,
                                     std::int32_t /*teams*/, std::int32_t /*threads*/,
                                     const void* key, const abi::KernelArguments* arguments) {
  return run_region(location, device, key, *arguments);
}

// Clang 19 and later append four null dependence arguments to the nowait forms; 16 does not.
#define BATON_DATA_CONSTRUCT(name, kind, is_nowait)                                      \
  BATON_EXPORT void name(const abi::SourceLocation* location, std::int64_t device,       \
                         std::int32_t count, void** bases, void** begins,                \
                         const std::int64_t* sizes, const std::uint64_t* types,          \
                         const char* const* names, const abi::Mapper* mappers) {         \
    run_data_construct(                                                                  \
        ConstructKind::kind, is_nowait, location, device,                                \
        {static_cast<std::size_t>(count), bases, begins, sizes, types, names, mappers}); \
  }

BATON_DATA_CONSTRUCT(__tgt_target_data_begin_mapper, enter_data, false)
BATON_DATA_CONSTRUCT(__tgt_target_data_end_mapper, exit_data, false)
BATON_DATA_CONSTRUCT(__tgt_target_data_update_mapper, update, false)
BATON_DATA_CONSTRUCT(__tgt_target_data_begin_nowait_mapper, enter_data, true)
BATON_DATA_CONSTRUCT(__tgt_target_data_end_nowait_mapper, exit_data, true)
BATON_DATA_CONSTRUCT(__tgt_target_data_update_nowait_mapper, update, true)

BATON_EXPORT void __tgt_target_nowait_query(void** handle) {
  if (!tasks::poll_stand_in(handle)) poll_construct(handle);
}

BATON_EXPORT void __tgt_push_mapper_component(void* handle, void* base, void* begin,
                                              std::int64_t size, std::uint64_t type,
                                              const char* name) {
  push_mapper_component(handle, base, begin, size, type, name);
}

BATON_EXPORT std::int64_t __tgt_mapper_num_components(void* handle) {
  return mapper_component_count(handle);
}
