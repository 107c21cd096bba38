baton_offload_program(model SOURCE model.cpp OPTIONS -std=c++20)
baton_offload_program(promises SOURCE promises.c OPTIONS -g -fopenmp-version=51)
baton_offload_program(heap_calls SOURCE heap_calls.c OPTIONS -D_GNU_SOURCE -rdynamic)
baton_offload_program(rules SOURCE rules.cpp OPTIONS -fopenmp-version=51 -fopenmp-extensions)
baton_offload_program(bare SOURCE bare.c CLANG 22 23 TARGETS x86_64)
baton_offload_program(rpc_client SOURCE rpc_client.c)

baton_test(runtime_test SOURCES rules_test.cpp runtime_test.cpp SHARDS 2
           DEPENDS omptarget baton_sim_hsa baton_sim_cuda offload_model offload_promises
                   offload_heap_calls offload_regions offload_rpc_client offload_rules offload_bare)
