add_executable(perf_limit limit.c cuda_driver.cpp cuda_techniques.cpp hsa_driver.c)
target_include_directories(perf_limit PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(perf_limit PRIVATE _GNU_SOURCE)
target_compile_options(perf_limit PRIVATE -Wno-unused-parameter)
target_link_libraries(perf_limit PRIVATE ${CMAKE_DL_LIBS} -pthread)

add_library(early_context MODULE early_context.c)
target_include_directories(early_context PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(early_context PRIVATE ${CMAKE_DL_LIBS})

baton_offload_program(perf_jit SOURCE ../../test/programs/regions.c TARGETS gfx90a
                      OPTIONS -fopenmp-target-jit)

# What scripts/gpu-check takes from the build tree.
add_custom_target(gpu_check_parts)
add_dependencies(gpu_check_parts baton omptarget baton_sim_hsa baton_sim_cuda plugin_test_images
                 perf_limit early_context offload_perf_jit offload_perf_overhead_gpu
                 offload_perf_qmc_gpu)
file(GLOB programs RELATIVE "${PROJECT_SOURCE_DIR}/test/programs" ../../test/programs/*.c*)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  if(TARGET offload_${name}_19)
    add_dependencies(gpu_check_parts offload_${name}_19)
  endif()
endforeach()

if(NOT BATON_SANITIZE)
  add_test(NAME gpu_check COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test" "${PROJECT_BINARY_DIR}")
  set_tests_properties(gpu_check PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
endif()
