find_program(BATON_KERNEL_CLANG clang-19 REQUIRED)

# Builds the device image NAME in this folder of the build tree.
set(images "")
function(kernel_image name source)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${BATON_KERNEL_CLANG}" -O2 -w ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${output}"
    DEPENDS "${source}"
    VERBATIM)
  set(images ${images} "${output}" PARENT_SCOPE)
endfunction()

set(amdgpu --target=amdgcn-amd-amdhsa -nogpulib)
kernel_image(host.image kernels.c -shared -fPIC -nostdlib)
kernel_image(amdgpu.image kernels.c ${amdgpu} -mcpu=gfx90a)
foreach(version 4 5 6)
  kernel_image(v${version}.image amdgpu_kernels.c ${amdgpu} -mcpu=gfx90a
               -mcode-object-version=${version})
endforeach()
kernel_image(hostcall.image amdgpu_kernels.c ${amdgpu} -mcpu=gfx90a -DHOSTCALL)
kernel_image(gfx942.image amdgpu_kernels.c ${amdgpu} -mcpu=gfx942:xnack+)
kernel_image(gfx1100.image amdgpu_kernels.c ${amdgpu} -mcpu=gfx1100)

if(BATON_CUDA_ROOT)
  find_program(BATON_OFFLOAD_PACKAGER clang-offload-packager-19 REQUIRED)
  set(package "${CMAKE_CURRENT_BINARY_DIR}/twin.package")
  kernel_image(cuda.ptx kernels.c --target=nvptx64-nvidia-cuda -march=sm_90 -S
               "--cuda-path=${BATON_CUDA_ROOT}")
  add_custom_command(
    OUTPUT cuda.image "${package}"
    COMMAND "${BATON_CUDA_ROOT}/bin/ptxas" -arch=sm_90 cuda.ptx -o cuda.image
    COMMAND "${BATON_OFFLOAD_PACKAGER}" --image=file=cuda.image,triple=nvptx64-nvidia-cuda
            --image=file=host.image,triple=x86_64-pc-linux-gnu -o "${package}"
    DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/cuda.ptx" "${CMAKE_CURRENT_BINARY_DIR}/host.image"
    VERBATIM)
  kernel_image(twin_carrier.so twin_carrier.c -shared -fPIC -nostdlib "-DPACKAGE=\"${package}\"")
  add_custom_command(OUTPUT twin_carrier.so APPEND DEPENDS "${package}")
endif()
add_custom_target(plugin_test_images DEPENDS ${images})

# Builds NAME.so in this folder of the build tree. It sees no header of Baton's but those given.
function(external_plugin name source headers)
  add_library(${name} MODULE "${source}")
  target_include_directories(${name} PRIVATE "${headers}")
  target_link_libraries(${name} PRIVATE baton_fmt tl::expected Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()
external_plugin(example_plugin "${PROJECT_SOURCE_DIR}/examples/plugin/worker_plugin.cpp"
                "${PROJECT_SOURCE_DIR}/include")
external_plugin(version1_plugin version1/worker_plugin.cpp version1)
# The linters must not ask for changes in it.
set_target_properties(version1_plugin PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

baton_test(
  plugins_test IN_PROCESS
  SOURCES amdgpu_failure_test.cpp amdgpu_image_test.cpp amdgpu_test.cpp contract_test.cpp
          contract_v2_test.cpp external_test.cpp rig.cpp
  LIBRARIES baton_plugin_amdgpu baton_plugin_cuda baton_plugin_host baton_plugin_version1
  DEPENDS plugin_test_images baton_sim_hsa baton_sim_cuda example_plugin version1_plugin omptarget
          offload_regions_19
  SHARDS 2)
target_compile_definitions(plugins_test PRIVATE BATON_IMAGE_DIR="${CMAKE_CURRENT_BINARY_DIR}"
                           BATON_AMDGPU_ARCHIVE="$<TARGET_FILE:baton_plugin_amdgpu>"
                           BATON_HAS_CUDA_TOOLKIT=$<BOOL:${BATON_CUDA_ROOT}>)
