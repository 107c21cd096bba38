find_path(BATON_HSA_INCLUDE_DIR hsa/hsa_ext_amd.h HINTS ENV ROCM_PATH /opt/rocm
          PATH_SUFFIXES include REQUIRED)
# msgpack's own CMake package insists on Boost.
find_path(BATON_MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
find_program(BATON_AMDGPU_CLANG clang-19 REQUIRED)

include(CopyKernels.cmake)
baton_build_copy_kernels(copy_kernels "${CMAKE_CURRENT_BINARY_DIR}/copy_kernel_list.inc")

add_library(
  baton_plugin_amdgpu STATIC
  amd_device.cpp
  amdgpu_plugin.cpp
  batch_queue.cpp
  batch_starter.cpp
  code_object.cpp
  copy_kernel.cpp
  copy_kernel_images.cpp
  driver.cpp
  executable.cpp
  hardware_queue.cpp
  health.cpp
  kernel.cpp
  memory.cpp
  metadata.cpp
  profiling.cpp
  submission.cpp
  target_id.cpp
  topology.cpp)
target_link_libraries(baton_plugin_amdgpu PUBLIC baton_interface PRIVATE baton_elf_checks)
target_include_directories(baton_plugin_amdgpu PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(baton_plugin_amdgpu SYSTEM PUBLIC "${BATON_HSA_INCLUDE_DIR}"
                           PRIVATE "${BATON_MSGPACK_INCLUDE_DIR}")
target_compile_definitions(baton_plugin_amdgpu PRIVATE MSGPACK_NO_BOOST)
# Link-time optimisation would merge the assembler macro into other files.
set_source_files_properties(copy_kernel_images.cpp PROPERTIES OBJECT_DEPENDS "${copy_kernels}"
                                                              COMPILE_OPTIONS -fno-lto)
