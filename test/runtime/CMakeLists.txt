baton_offload_program(model SOURCE model.cpp OPTIONS -std=c++20)
baton_offload_program(promises SOURCE promises.c OPTIONS -g -fopenmp-version=51)
baton_offload_program(heap_calls SOURCE heap_calls.c OPTIONS -D_GNU_SOURCE -rdynamic)
baton_offload_program(rules SOURCE rules.cpp OPTIONS -fopenmp-version=51 -fopenmp-extensions)
baton_offload_program(threads SOURCE threads.c)
baton_offload_program(bare SOURCE bare.c CLANG 22 23 TARGETS x86_64)
baton_offload_program(virtual SOURCE virtual.cpp CLANG 22 23 TARGETS x86_64
                      OPTIONS -Wno-openmp-mapping)
baton_offload_program(late_library SOURCE late_library.c SHARED OPTIONS -g)
add_executable(late_opener late_opener.c)
target_link_libraries(late_opener PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(late_opener PROPERTIES BATON_UNINSTRUMENTED ON)
add_library(constants MODULE constants.c)
set_target_properties(constants PROPERTIES BATON_UNINSTRUMENTED ON LINK_OPTIONS "")
baton_offload_program(rpc_client SOURCE rpc_client.c)

baton_test(runtime_test SOURCES rules_test.cpp runtime_test.cpp threads_test.cpp SHARDS 2
           DEPENDS omptarget baton_sim_hsa baton_sim_cuda offload_model offload_promises
                   offload_heap_calls offload_regions offload_rpc_client offload_rules offload_bare
                   offload_threads offload_virtual offload_late_library late_opener constants)
