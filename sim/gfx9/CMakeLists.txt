add_library(
  baton_sim_gfx9 STATIC
  access_watch.cpp
  address_spaces.cpp
  atomics.cpp
  control.cpp
  cross_lane.cpp
  decoded_code.cpp
  disassembler.cpp
  dispatch.cpp
  dpp.cpp
  float_math.cpp
  float_opcodes.cpp
  integer_opcodes.cpp
  kernel.cpp
  memory_decoder.cpp
  memory_instruction.cpp
  scalar_alu.cpp
  syntax.cpp
  vector_decoder.cpp
  vector_instruction.cpp
  wave.cpp)
# The two large tables name their operations alike, and can build beside the rest.
set_source_files_properties(float_opcodes.cpp integer_opcodes.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(baton_sim_gfx9 PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(baton_sim_gfx9 PRIVATE baton_fmt)
# Each operation must round as the GPU's does. Neither errno nor the host's flags are ever read.
target_compile_options(baton_sim_gfx9 PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)

find_program(BATON_LLVM_CONFIG llvm-config-19 REQUIRED)
function(baton_ask_llvm_config variable)
  execute_process(COMMAND "${BATON_LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE answer
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()
baton_ask_llvm_config(llvm_headers --includedir)
baton_ask_llvm_config(llvm_archives --link-static --libfiles amdgpudisassembler)
baton_ask_llvm_config(llvm_archive_names --link-static --libnames amdgpudisassembler)

# The disassembler is linked statically and hidden, since a libomptarget in the same process may
# have loaded a libLLVM of any version. Dropping its unused parts drops their need for zlib and zstd.
list(JOIN llvm_archive_names ":" llvm_archive_names)
target_include_directories(baton_sim_gfx9 SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(baton_sim_gfx9 PRIVATE ${llvm_archives})
target_link_options(baton_sim_gfx9 INTERFACE LINKER:--gc-sections
                    "LINKER:--exclude-libs=${llvm_archive_names}")
