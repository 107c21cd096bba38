set(jit bitcode cache_directory claim compiler entry file jit recipe subprocess)
list(TRANSFORM jit REPLACE ".+" "image/jit/\\0.cpp")

add_library(
  baton_common STATIC
  backend/backend.cpp
  memory/block_cache.cpp
  engine/device_context.cpp
  backend/device_rules.cpp
  engine/host_access.cpp
  ${jit}
  engine/job.cpp
  image/kernel_plan.cpp
  image/launch_shape.cpp
  image/loaded_image.cpp
  image/offload_image.cpp
  memory/pin_table.cpp
  backend/plugin_loader.cpp
  base/report.cpp
  base/setting_values.cpp
  base/settings.cpp
  transfer/transfer_plan.cpp)
target_link_libraries(baton_common PUBLIC baton_interface
                      PRIVATE baton_plugin_amdgpu baton_plugin_cuda baton_plugin_host
                              baton_plugin_version1)

# For the libraries that programs load. A sanitized one shares the program's libstdc++.
add_library(baton_out_of_memory INTERFACE)
if(NOT BATON_SANITIZE)
  target_sources(baton_out_of_memory INTERFACE base/out_of_memory.cpp)
endif()
