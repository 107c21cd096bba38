set(product omptarget baton_sim_hsa baton_sim_cuda)

add_library(baton_test_matrix STATIC matrix.cpp)
target_compile_options(baton_test_matrix PRIVATE -O0)
set_target_properties(baton_test_matrix PROPERTIES BATON_UNINSTRUMENTED ON)
target_link_libraries(baton_test_matrix PUBLIC baton_test_support GTest::gtest)

baton_offload_program(corners SOURCE corners.cpp CLANG 19 22
                      OPTIONS -fopenmp-version=51 -fopenmp-extensions)
baton_offload_program(groupprivate SOURCE groupprivate.c CLANG 23 TARGETS gfx90a
                      OPTIONS -fopenmp-version=61)
baton_offload_program(limits SOURCE limits.c TARGETS x86_64 gfx90a)
baton_test(openmp_matrix SOURCES matrix_test.cpp LIBRARIES baton_test_matrix
           DEPENDS ${product} offload_programs offload_gfx942_programs offload_corners
                   offload_groupprivate
           SHARDS 4 TIMEOUT 900)
baton_test(openmp_test SOURCES counts_test.cpp exports_test.cpp process_test.cpp
           DEPENDS ${product} offload_regions offload_unified offload_lifetime offload_counter
                   offload_gfx942_programs offload_limits)
# A sanitizer's build has no gfx942 programs.
if(NOT BATON_SANITIZE)
  target_sources(openmp_test PRIVATE mi300_test.cpp)
endif()
