find_package(nlohmann_json REQUIRED)

baton_offload_program(chains SOURCE chains.cpp OPTIONS -Xarch_host -g -fopenmp-version=51)
baton_offload_program(chains_of_other_clangs SOURCE chains.cpp CLANG 16 23 TARGETS x86_64
                      OPTIONS -fopenmp-version=51)
baton_offload_program(graphs SOURCE graphs.cpp OPTIONS -fopenmp-version=51)

baton_test(tasks_test SOURCES chains_test.cpp predecessors_test.cpp SHARDS 2
           LIBRARIES baton_interface nlohmann_json::nlohmann_json
           DEPENDS omptarget baton baton_sim_hsa baton_sim_cuda offload_chains
                   offload_chains_of_other_clangs offload_graphs offload_late_library late_opener)
