# Builds offload/clang<N>/<target>/NAME with flang N, for x86_64 and, if clang N has a device
# runtime for it, for gfx90a. The flags are those that docs/fortran.md gives.
function(add_fortran_program name source version)
  set(host_kernels "${BATON_LIB_DIR}/flang-host.o")
  set(x86_64_flags -fopenmp-targets=x86_64-pc-linux-gnu
                   "-Wl,--device-linker=x86_64-pc-linux-gnu=${host_kernels}")
  set(gfx90a_flags -O2 --offload-arch=gfx90a)
  if(version EQUAL 19)
    list(APPEND gfx90a_flags "--rocm-path=${BATON_ROCM_BITCODE}/../..")
  else()
    set(built "${BATON_TOOLCHAINS}/gpu-${version}")
    list(APPEND gfx90a_flags "--rocm-path=${built}/rocm/lib"
         -Xoffload-linker "-L${built}/amdgcn-amd-amdhsa")
  endif()

  foreach(target x86_64 gfx90a)
    if(NOT target IN_LIST BATON_CLANG_${version}_TARGETS)
      continue()
    endif()
    set(subfolder "offload/clang${version}/${target}")
    set(folder "${PROJECT_BINARY_DIR}/${subfolder}")
    file(MAKE_DIRECTORY "${folder}")
    if(BATON_PROGRAMS_FROM)
      set(input "${BATON_PROGRAMS_FROM}/${subfolder}/${name}")
      set(command "${CMAKE_COMMAND}" -E copy "${input}" ${name})
    else()
      set(input "${source}" "${host_kernels}" baton_flang_host)
      set(command "${BATON_TOOLCHAINS}/flang-${version}/bin/flang" -fopenmp ${${target}_flags}
                  "${source}" -o ${name})
    endif()
    add_custom_command(OUTPUT "${folder}/${name}" COMMAND ${command} DEPENDS ${input}
                       WORKING_DIRECTORY "${folder}"
                       COMMENT "Building ${name} for ${target} with flang ${version}" VERBATIM)
    list(APPEND programs "${folder}/${name}")
  endforeach()
  set(programs "${programs}" PARENT_SCOPE)
endfunction()

set(programs "")
foreach(version IN LISTS BATON_FLANG_VERSIONS)
  add_fortran_program(fortran "${CMAKE_CURRENT_SOURCE_DIR}/cases.F90" ${version})
  add_fortran_program(heat "${PROJECT_SOURCE_DIR}/examples/heat.f90" ${version})
endforeach()
add_custom_target(offload_fortran DEPENDS ${programs})

baton_test(fortran_test SOURCES fortran_test.cpp LIBRARIES baton_test_matrix
           DEPENDS omptarget baton_sim_hsa offload_fortran)
list(JOIN BATON_FLANG_VERSIONS "," flang_versions)
target_compile_definitions(fortran_test PRIVATE "BATON_FLANG_VERSIONS=\"${flang_versions}\"")
