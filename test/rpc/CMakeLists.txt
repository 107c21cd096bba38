# Builds NAME.c with the device library for that client, into the folder dialect<N>_clang<N>.
function(program_with_library name clang dialect)
  set(library "${BATON_LIB_DIR}/device/libbaton-device${dialect}.a")
  baton_offload_program(${name} SOURCE ${name}.c FOLDER dialect${dialect}_clang${clang}
                        CLANG ${clang} TARGETS ${ARGN} OPTIONS -Xlinker "${library}"
                        DEPENDS baton_device_library "${library}")
  set(programs ${programs} offload_dialect${dialect}_clang${clang}_${name} PARENT_SCOPE)
endfunction()

set(programs offload_requests offload_host_call)
program_with_library(printing 19 19 gfx90a)
program_with_library(printing 19 20 gfx90a)
program_with_library(printing 19 23 gfx90a)
program_with_library(printing 21 20 gfx90a)
program_with_library(fortified 19 19 gfx90a)
program_with_library(quiet 19 19 gfx90a sm_90 x86_64)
baton_offload_program(requests SOURCE requests.c)
baton_offload_program(host_call SOURCE host_call.c CLANG 21 TARGETS gfx90a)

baton_test(rpc_test SOURCES flags_test.cpp printing_test.cpp requests_test.cpp
           DEPENDS baton omptarget baton_sim_hsa baton_sim_cuda baton_sim_kfd ${programs})

# Sanitizer builds have no simulated kernel driver.
if(TARGET kfd_test)
  target_sources(rpc_test PRIVATE ../kfd/rocr.cpp)
  target_compile_definitions(rpc_test PRIVATE $<TARGET_PROPERTY:kfd_test,COMPILE_DEFINITIONS>)
endif()
