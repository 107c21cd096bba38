if(NOT TARGET baton_sim_kfd OR NOT 19 IN_LIST BATON_CLANG_VERSIONS)
  message(STATUS "The tests on the real ROCr are left out: they need the simulated kernel driver, "
                 "which sanitizer builds lack, and clang 19")
  return()
endif()
if(BATON_REQUIRE_TOOLCHAINS AND NOT EXISTS "${BATON_TOOLCHAINS}/rocr-6.3/targets")
  message(FATAL_ERROR "Every toolchain is required, and rocr-6.3 is missing. Run scripts/toolchains.")
endif()

baton_offload_program(overtake SOURCE overtake.c TARGETS gfx90a EXCLUDE_FROM_ALL)

baton_test(kfd_test SOURCES driver_test.cpp rocr.cpp rocr_matrix.cpp
           LIBRARIES baton_test_matrix
           DEPENDS baton omptarget baton_sim_kfd baton_sim_hsa baton_sim_cuda hsa_scenarios
                   offload_programs offload_gfx942_programs offload_overtake plugins_test
                   offload_chains offload_graphs
           SHARDS 4)
find_library(BATON_SYSTEM_ROCR hsa-runtime64 PATHS /opt/rocm/lib REQUIRED)
cmake_path(GET BATON_SYSTEM_ROCR PARENT_PATH system_folder)
target_compile_definitions(kfd_test PRIVATE BATON_TOOLCHAINS="${BATON_TOOLCHAINS}"
                                            BATON_SYSTEM_ROCR_FOLDER="${system_folder}")
