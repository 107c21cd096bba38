# baton_add_offload_program(NAME SOURCES files... ARCHITECTURES names... [OPTIONS flags...])
#
# An executable with device code for each architecture: gfx90a, sm_90, x86_64 and so on. OPTIONS go
# to both the compile and the link step. The project's compiler must be clang.
#
# The program is linked against its compiler's own runtime, and has Baton's folder as its RUNPATH.
# So it runs on Baton as it is, and `baton compare` can still put it on stock. It also links
# libbaton-tasks.so, before libomp, so that chains of nowait constructs are queued ahead. For AMD,
# with clang 19 or later, it links the device library, so that its regions can print.
function(baton_add_offload_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;ARCHITECTURES;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES OR NOT arg_ARCHITECTURES)
    message(FATAL_ERROR "usage: baton_add_offload_program(NAME SOURCES files... "
                        "ARCHITECTURES names... [OPTIONS flags...])")
  endif()
  _baton_find_clang(clang_libraries clang_version)
  _baton_architecture_flags(flags "${clang_libraries}" ${arg_ARCHITECTURES})

  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE ${flags} ${arg_OPTIONS})
  # Clang 19 crashes when it links for AMD below -O2.
  target_link_options(${name} PRIVATE ${flags} $<$<NOT:$<CONFIG:Release>>:-O2> ${arg_OPTIONS}
                                      "-L${clang_libraries}" LINKER:--enable-new-dtags)
  get_target_property(runtime Baton::baton RUNTIME_DIR)
  target_link_options(${name} PRIVATE LINKER:--push-state,--no-as-needed
                      "${runtime}/libbaton-tasks.so" LINKER:--pop-state)
  if(arg_ARCHITECTURES MATCHES "(^|;)gfx" AND clang_version VERSION_GREATER_EQUAL 19)
    _baton_device_library(device_library "${runtime}" ${clang_version})
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES "${device_library}")
  endif()
  set_property(TARGET ${name} APPEND PROPERTY BUILD_RPATH "${runtime}")
  set_property(TARGET ${name} APPEND PROPERTY INSTALL_RPATH "${runtime}")
endfunction()

# Each of these releases changed the RPC client.
function(_baton_device_library result runtime clang_version)
  foreach(dialect 19 20 23)
    if(clang_version VERSION_GREATER_EQUAL dialect)
      set(${result} "${runtime}/device/libbaton-device${dialect}.a" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Debian's clang does not look in its own lib folder.
function(_baton_find_clang libraries_result version_result)
  foreach(language C CXX)
    if(CMAKE_${language}_COMPILER_ID MATCHES "Clang")
      get_filename_component(clang "${CMAKE_${language}_COMPILER}" REALPATH)
      get_filename_component(libraries "${clang}/../../lib" ABSOLUTE)
      set(${libraries_result} "${libraries}" PARENT_SCOPE)
      set(${version_result} "${CMAKE_${language}_COMPILER_VERSION}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "An offload program needs clang: configure with, for example, "
                      "-DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19")
endfunction()

function(_baton_architecture_flags result clang_libraries)
  set(triples "")
  set(flags "")
  foreach(architecture IN LISTS ARGN)
    if(architecture STREQUAL "x86_64")
      list(APPEND triples x86_64-pc-linux-gnu)
      continue()
    elseif(architecture MATCHES "^gfx")
      set(triple amdgcn-amd-amdhsa)
      find_path(Baton_ROCM_BITCODE ocml.bc PATH_SUFFIXES amdgcn/bitcode
                PATHS ENV ROCM_PATH /opt/rocm /usr/lib/x86_64-linux-gnu /usr/lib64 /usr/lib)
      if(Baton_ROCM_BITCODE)
        list(APPEND flags "--rocm-device-lib-path=${Baton_ROCM_BITCODE}")
      endif()
    elseif(architecture MATCHES "^sm_")
      set(triple nvptx64-nvidia-cuda)
      if(EXISTS "${clang_libraries}/libomptarget-nvptx-${architecture}.bc")
        list(APPEND flags "--libomptarget-nvptx-bc-path=${clang_libraries}")
      endif()
    else()
      message(FATAL_ERROR "'${architecture}' is no architecture like gfx90a, sm_90 or x86_64")
    endif()
    list(APPEND triples ${triple})
    list(APPEND flags "SHELL:-Xopenmp-target=${triple} --offload-arch=${architecture}")
  endforeach()
  list(REMOVE_DUPLICATES triples)
  list(JOIN triples "," triples)
  set(${result} -fopenmp -fopenmp-targets=${triples} ${flags} PARENT_SCOPE)
endfunction()
