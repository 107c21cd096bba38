baton_offload_program(faults SOURCE faults.c OPTIONS -g -fopenmp-version=51 -D_GNU_SOURCE)
baton_offload_program(scale SOURCE scale.c)
baton_offload_program(crowds SOURCE crowds.cpp CLANG 19 22 OPTIONS -std=c++20 -O2)

baton_test(reliability_test SOURCES crowds_test.cpp reliability_test.cpp SHARDS 2
           DEPENDS omptarget baton_sim_hsa baton_sim_cuda offload_faults offload_scale
                   offload_crowds offload_counter_19)
