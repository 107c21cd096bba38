baton_offload_program(cuda_kernels SOURCE kernels.cpp TARGETS x86_64 sm_90)
baton_test(cuda_test IN_PROCESS
           SOURCES driver_api_test.cpp image_test.cpp plugin_test.cpp programs_test.cpp
                   simulator_test.cpp support.cpp
           LIBRARIES baton_plugin_cuda
           DEPENDS baton_sim_cuda omptarget offload_cuda_kernels offload_regions_16
                   offload_regions_19 offload_routines_19)

if(BATON_CUDA_ROOT)
  target_compile_definitions(cuda_test PRIVATE "BATON_CUDA_ROOT=\"${BATON_CUDA_ROOT}\"")
  target_include_directories(cuda_test SYSTEM PRIVATE "${BATON_CUDA_ROOT}/include")
endif()
if("sm_90" IN_LIST BATON_CLANG_19_TARGETS)
  set(kernels "${PROJECT_BINARY_DIR}/offload/clang19/cuda_kernels")
  set_source_files_properties(
    support.cpp PROPERTIES COMPILE_DEFINITIONS "BATON_CUDA_KERNELS=\"${kernels}\""
                           OBJECT_DEPENDS "${kernels}")
endif()
