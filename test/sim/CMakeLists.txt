if(NOT TARGET baton_sim_hsa OR NOT 19 IN_LIST BATON_CLANG_VERSIONS)
  message(STATUS "The simulated HSA driver's tests are left out: they need it, and clang 19")
  return()
endif()

# kernels.c as the code object NAME.hsaco.
set(code_objects "")
function(baton_sim_code_object name)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/kernels.c")
  add_custom_command(
    OUTPUT ${name}.hsaco
    COMMAND "${BATON_CLANG_19_DIR}/bin/clang" --target=amdgcn-amd-amdhsa -nogpulib -O2
            -fvisibility=protected ${ARGN} "${source}" -o ${name}.hsaco
    DEPENDS "${source}"
    VERBATIM)
  set(code_objects ${code_objects} ${name}.hsaco PARENT_SCOPE)
endfunction()
baton_sim_code_object(gfx90a -mcpu=gfx90a)
baton_sim_code_object(v4 -mcpu=gfx90a -mcode-object-version=4)
baton_sim_code_object(v6 -mcpu=gfx90a -mcode-object-version=6 -Wno-everything)
baton_sim_code_object(xnack_on -mcpu=gfx90a:xnack+)
baton_sim_code_object(gfx11_generic -mcpu=gfx11-generic -mcode-object-version=6 -Wno-everything)
baton_sim_code_object(undefined -mcpu=gfx90a -DWITH_UNDEFINED_SYMBOL -Wl,-z,undefs)
add_custom_target(baton_sim_code_objects DEPENDS ${code_objects})

add_executable(hsa_scenarios behaviours.cpp broken_rules.cpp kernel_driver.cpp machine.cpp)
set_target_properties(hsa_scenarios PROPERTIES UNITY_BUILD OFF)
target_compile_options(hsa_scenarios PRIVATE -O0)
target_compile_definitions(hsa_scenarios PRIVATE CODE_OBJECT_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(hsa_scenarios PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(hsa_scenarios PRIVATE baton_sim_hsa Threads::Threads)
add_dependencies(hsa_scenarios baton_sim_code_objects)

baton_offload_program(stock_proof SOURCE stock_proof.c CLANG 16 19 TARGETS gfx90a)

baton_test(sim_hsa_test SOURCES sim_hsa_test.cpp DEPENDS hsa_scenarios offload_stock_proof SHARDS 4)
