# Builds OpenMP offload programs with the compilers that OffloadToolchains.cmake finds.
include_guard(GLOBAL)
include(OffloadToolchains)

set(BATON_PROGRAMS_FROM "" CACHE PATH "A finished build tree to copy the offload programs from")

# Sets RESULT to clang's flags for one binary that holds an image for each of the targets. It
# can hold only one of gfx90a and gfx942.
function(baton_offload_flags result)
  set(triples "")
  set(flags "")
  if("gfx90a" IN_LIST ARGN)
    list(APPEND triples amdgcn-amd-amdhsa)
    list(APPEND flags -Xopenmp-target=amdgcn-amd-amdhsa -march=gfx90a
         "--rocm-device-lib-path=${BATON_ROCM_BITCODE}")
  elseif("gfx942" IN_LIST ARGN)
    list(APPEND triples amdgcn-amd-amdhsa)
    list(APPEND flags -Xopenmp-target=amdgcn-amd-amdhsa -march=gfx942
         "--rocm-device-lib-path=${BATON_DEVICE_LIBRARIES}")
  endif()
  if("sm_90" IN_LIST ARGN)
    list(APPEND triples nvptx64-nvidia-cuda)
    list(APPEND flags -Xopenmp-target=nvptx64-nvidia-cuda -march=sm_90
         "--cuda-path=${BATON_CUDA_ROOT}" -Wno-unknown-cuda-version)
  endif()
  # Clang 19 crashes when it links for AMD below -O2. Without a GPU, the cheapest level will do.
  if(triples)
    list(APPEND flags -O2)
  endif()
  if("x86_64" IN_LIST ARGN)
    list(APPEND triples x86_64-pc-linux-gnu)
  endif()
  list(JOIN triples "," triples)
  set(${result} -fopenmp -fopenmp-targets=${triples} ${flags} PARENT_SCOPE)
endfunction()

# baton_offload_program(NAME SOURCE file [SHARED] [CLANG versions...] [TARGETS targets...]
#                       [OPTIONS flags...] [DEPENDS targets...] [FOLDER sub] [EXCLUDE_FROM_ALL]
#                       [HOST_ONLY])
#
# Builds offload/clang<N>/NAME, or libNAME.so there, in the build tree with each of the versions
# (default 19) that was found. The binary holds those of the targets (default x86_64, gfx90a and
# sm_90) that the version has, and no search path: LD_LIBRARY_PATH chooses its runtime. Includes
# are by path from the repository root. The target offload_NAME_<N> builds one version, and
# offload_NAME all of them. FOLDER sets a further build of the same program apart: it goes into
# offload/clang<N>/sub, links the libraries there, and its targets begin with offload_sub_NAME.
# HOST_ONLY builds plain OpenMP, with no image and no libomptarget.
function(baton_offload_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED;EXCLUDE_FROM_ALL;HOST_ONLY" "SOURCE;FOLDER"
                        "CLANG;TARGETS;OPTIONS;DEPENDS")
  if(NOT arg_CLANG)
    set(arg_CLANG 19)
  endif()
  if(NOT arg_TARGETS)
    set(arg_TARGETS x86_64 gfx90a sm_90)
  endif()
  cmake_path(ABSOLUTE_PATH arg_SOURCE)
  set(driver clang)
  if(arg_SOURCE MATCHES "\\.cpp$")
    set(driver clang++)
    list(PREPEND arg_OPTIONS -std=c++17)
  endif()
  set(file "${name}")
  if(arg_SHARED)
    set(file "lib${name}.so")
    list(APPEND arg_OPTIONS -shared -fPIC)
  endif()
  set(subfolder "")
  if(arg_FOLDER)
    set(subfolder "/${arg_FOLDER}")
    string(PREPEND name "${arg_FOLDER}_")
  endif()
  if(arg_EXCLUDE_FROM_ALL)
    add_custom_target(offload_${name})
  else()
    add_custom_target(offload_${name} ALL)
  endif()

  foreach(version IN LISTS arg_CLANG)
    set(targets "")
    foreach(target IN LISTS arg_TARGETS)
      if(version IN_LIST BATON_CLANG_VERSIONS AND target IN_LIST BATON_CLANG_${version}_TARGETS)
        list(APPEND targets ${target})
      endif()
    endforeach()
    if(NOT targets)
      continue()
    endif()
    baton_offload_flags(flags ${targets})
    if(arg_HOST_ONLY)
      set(flags -fopenmp)
    endif()
    # Clang 16 drops warning flags on the way to the clang that its linker starts.
    set(quiet "")
    if(version EQUAL 16)
      set(quiet env "CCC_OVERRIDE_OPTIONS=#+-Wno-unknown-cuda-version")
    endif()
    set(folder "${PROJECT_BINARY_DIR}/offload/clang${version}${subfolder}")
    set(output "${folder}/${file}")
    file(MAKE_DIRECTORY "${folder}")
    if(BATON_PROGRAMS_FROM AND NOT arg_EXCLUDE_FROM_ALL)
      set(built "${BATON_PROGRAMS_FROM}/offload/clang${version}${subfolder}/${file}")
      add_custom_command(OUTPUT "${output}" COMMAND "${CMAKE_COMMAND}" -E copy "${built}" "${output}"
                         DEPENDS "${built}" VERBATIM)
    else()
      add_custom_command(
        OUTPUT "${output}"
        COMMAND ${quiet} "${BATON_CLANG_${version}_DIR}/bin/${driver}" ${flags}
                "-I${PROJECT_SOURCE_DIR}" -MD -MF "${output}.d" "${arg_SOURCE}" -o "${output}"
                "-L${folder}" ${arg_OPTIONS} -lm
        DEPENDS "${arg_SOURCE}" ${arg_DEPENDS}
        DEPFILE "${output}.d"
        COMMENT "Building ${file} with clang ${version}"
        VERBATIM)
    endif()
    add_custom_target(offload_${name}_${version} DEPENDS "${output}")
    add_dependencies(offload_${name} offload_${name}_${version})
  endforeach()
endfunction()
