# baton_gfx9_code_object(TARGET NAME SOURCES files... [DEPENDS files...] [PROCESSOR gfx90a]
#                        [MACRO KERNELS_FILE])
# Builds NAME.hsaco from assembly or OpenCL C, and tells TARGET its path in the macro.
function(baton_gfx9_code_object target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "PROCESSOR;MACRO" "SOURCES;DEPENDS")
  if(NOT arg_PROCESSOR)
    set(arg_PROCESSOR gfx90a)
  endif()
  if(NOT arg_MACRO)
    set(arg_MACRO KERNELS_FILE)
  endif()
  find_program(BATON_GFX9_CLANG clang-19 REQUIRED)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.hsaco")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${BATON_GFX9_CLANG}" --target=amdgcn-amd-amdhsa -mcpu=${arg_PROCESSOR} -O2 -nogpulib
            -Wno-unused-command-line-argument ${arg_SOURCES} -o "${output}"
    DEPENDS ${arg_SOURCES} ${arg_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
  target_compile_definitions(${target} PRIVATE ${arg_MACRO}="${output}")
endfunction()

add_library(baton_gfx9_machine STATIC machine.cpp)
target_link_libraries(baton_gfx9_machine PUBLIC baton_sim_gfx9)

baton_test(gfx9_test IN_PROCESS SOURCES interpreter_test.cpp LIBRARIES baton_gfx9_machine)
baton_gfx9_code_object(gfx9_test kernels SOURCES checks.s scenarios.s DEPENDS macros.s)
baton_gfx9_code_object(gfx9_test gfx942_kernels PROCESSOR gfx942 MACRO GFX942_KERNELS_FILE
                       SOURCES gfx942.s DEPENDS macros.s)
