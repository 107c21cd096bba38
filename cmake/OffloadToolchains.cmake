# Finds the compilers and stock runtimes that scripts/toolchains has set up. Without them, the
# clang 19 of scripts/setup is used alone; BATON_REQUIRE_TOOLCHAINS makes that an error.
#
#   BATON_CLANG_VERSIONS      the versions found
#   BATON_STOCK_VERSIONS      those of them that have a stock libomptarget
#   BATON_CLANG_<N>_DIR       the folder with bin/clang, bin/clang++, stock/ and libomp/
#   BATON_CLANG_<N>_TARGETS   which of x86_64, gfx90a, gfx942 and sm_90 it can build for here
#   BATON_FLANG_VERSIONS      the flangs found, each in BATON_TOOLCHAINS/flang-<N>
#   BATON_CUDA_ROOT           a CUDA toolkit (bin/ptxas, include/cuda.h), or false
#   BATON_ROCM_BITCODE        the folder of AMD's device libraries, or false
#   BATON_DEVICE_LIBRARIES    a folder of the build tree that adds to them every GPU that clang 19
#                             knows; empty without either
include(OffloadDeviceLibraries)

set(BATON_KNOWN_CLANG_VERSIONS 16 17 18 19 20 21 22 23)
set(BATON_KNOWN_FLANG_VERSIONS 19 22)
option(BATON_REQUIRE_TOOLCHAINS "Fail if any compiler that the tests can use is missing" OFF)

if(DEFINED ENV{BATON_TOOLCHAINS})
  set(default_toolchains "$ENV{BATON_TOOLCHAINS}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(default_toolchains "$ENV{XDG_CACHE_HOME}/baton/toolchains")
else()
  set(default_toolchains "$ENV{HOME}/.cache/baton/toolchains")
endif()
set(BATON_TOOLCHAINS "${default_toolchains}" CACHE PATH "The folder that scripts/toolchains fills")

find_path(BATON_CUDA_ROOT bin/ptxas NO_DEFAULT_PATH
          PATHS "${BATON_TOOLCHAINS}/cuda/toolkit" ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
find_path(BATON_ROCM_BITCODE ocml.bc PATH_SUFFIXES amdgcn/bitcode NO_DEFAULT_PATH
          PATHS "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}" /usr/lib /usr/lib64 ENV ROCM_PATH /opt/rocm)

# Lays the system's clang 19 out in FOLDER as scripts/toolchains would.
function(baton_wrap_system_clang folder)
  find_program(BATON_SYSTEM_CLANG clang-19)
  if(NOT BATON_SYSTEM_CLANG)
    return()
  endif()
  file(REAL_PATH "${BATON_SYSTEM_CLANG}" clang)
  cmake_path(GET clang PARENT_PATH bin)
  file(REAL_PATH "${bin}/../lib" lib)
  if(NOT EXISTS "${lib}/libomptarget.so" OR EXISTS "${folder}/targets")
    return()
  endif()
  foreach(driver clang clang++)
    file(WRITE "${folder}/bin/${driver}"
         "#!/bin/sh\nLIBRARY_PATH='${lib}' exec '${bin}/${driver}' \"$@\"\n")
    file(CHMOD "${folder}/bin/${driver}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endforeach()
  file(MAKE_DIRECTORY "${folder}/stock" "${folder}/libomp")
  foreach(file stock/libomptarget.so stock/libomptarget.so.19.1 libomp/libomp.so.5)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK "${lib}/${name}" "${folder}/${file}" SYMBOLIC)
  endforeach()
  file(WRITE "${folder}/targets" "x86_64 gfx90a sm_90\n")
endfunction()

function(baton_find_toolchains)
  set(found "")
  set(with_stock "")
  set(missing "")
  set(unusable_targets "")
  if(NOT BATON_CUDA_ROOT)
    list(APPEND missing cuda)
    list(APPEND unusable_targets sm_90)
  endif()
  if(NOT BATON_ROCM_BITCODE)
    list(APPEND missing rocm-device-libs)
    list(APPEND unusable_targets gfx90a)
  endif()

  set(BATON_DEVICE_LIBRARIES "" CACHE INTERNAL "")

  # Setting up another version, or `gpu`, makes the next build configure again.
  file(GLOB finished CONFIGURE_DEPENDS "${BATON_TOOLCHAINS}/*/targets")
  foreach(version IN LISTS BATON_KNOWN_CLANG_VERSIONS)
    set(folder "${BATON_TOOLCHAINS}/${version}")
    if(version EQUAL 19 AND NOT EXISTS "${folder}/targets")
      set(folder "${PROJECT_BINARY_DIR}/toolchain19")
      baton_wrap_system_clang("${folder}")
    endif()
    if(NOT EXISTS "${folder}/targets")
      list(APPEND missing ${version})
      continue()
    endif()
    list(APPEND found ${version})
    if(EXISTS "${folder}/stock/libomptarget.so")
      list(APPEND with_stock ${version})
    endif()
    file(STRINGS "${folder}/targets" targets)
    separate_arguments(targets)
    list(REMOVE_ITEM targets "" ${unusable_targets})
    if(version EQUAL 19 AND gfx90a IN_LIST targets)
      set(BATON_DEVICE_LIBRARIES "${PROJECT_BINARY_DIR}/device-libraries" CACHE INTERNAL "")
      baton_complete_device_libraries("${BATON_DEVICE_LIBRARIES}" "${BATON_ROCM_BITCODE}"
                                      "${folder}/bin/clang")
      list(APPEND targets gfx942)
    endif()
    set(BATON_CLANG_${version}_DIR "${folder}" CACHE INTERNAL "")
    set(BATON_CLANG_${version}_TARGETS "${targets}" CACHE INTERNAL "")
  endforeach()
  set(flangs "")
  foreach(version IN LISTS BATON_KNOWN_FLANG_VERSIONS)
    if(version IN_LIST found AND EXISTS "${BATON_TOOLCHAINS}/flang-${version}/targets")
      list(APPEND flangs ${version})
    else()
      list(APPEND missing flang-${version})
    endif()
  endforeach()
  set(BATON_FLANG_VERSIONS "${flangs}" CACHE INTERNAL "")
  set(BATON_CLANG_VERSIONS "${found}" CACHE INTERNAL "")
  set(BATON_STOCK_VERSIONS "${with_stock}" CACHE INTERNAL "")

  list(JOIN found " " found)
  list(JOIN missing " " missing)
  message(STATUS "Offload compilers: ${found}")
  if(missing AND BATON_REQUIRE_TOOLCHAINS)
    message(FATAL_ERROR "Every toolchain is required, and these are missing: ${missing}. Run scripts/toolchains.")
  elseif(missing)
    message(STATUS "Tests that need these will be skipped (see scripts/toolchains): ${missing}")
  endif()
endfunction()

baton_find_toolchains()
