find_path(BATON_SIM_HSA_INCLUDE_DIR hsa/hsa_ext_amd.h PATHS /opt/rocm/include REQUIRED)
find_path(BATON_MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)

add_library(
  baton_sim_hsa SHARED
  api_agents.cpp api_checker.cpp
  api_executables.cpp api_memory.cpp api_profiling.cpp api_queues.cpp api_signals.cpp
  api_system.cpp code_object.cpp copy_engine.cpp gpu.cpp host_mappings.cpp kernel_metadata.cpp
  kernel_run.cpp packet.cpp queue.cpp runtime_thread.cpp signals.cpp topology.cpp)
target_include_directories(baton_sim_hsa SYSTEM PUBLIC "${BATON_SIM_HSA_INCLUDE_DIR}"
                           PRIVATE "${BATON_MSGPACK_INCLUDE_DIR}")
target_compile_definitions(baton_sim_hsa PRIVATE MSGPACK_NO_BOOST)
target_link_libraries(baton_sim_hsa PRIVATE baton_sim_core baton_sim_gfx9)
baton_loadable_library(baton_sim_hsa FILE libhsa-runtime64.so.1 FOLDER sim EXPORTS exports.map
                       LINKS libhsa-runtime64.so)
