find_package(nlohmann_json REQUIRED)

baton_offload_program(chains SOURCE chains.cpp OPTIONS -Xarch_host -g -fopenmp-version=51)
baton_offload_program(chains_of_other_clangs SOURCE chains.cpp CLANG 16 23 TARGETS x86_64
                      OPTIONS -fopenmp-version=51)
baton_offload_program(graphs SOURCE graphs.cpp OPTIONS -fopenmp-version=51)

if(NOT BATON_SANITIZE)
  baton_offload_program(bystander SOURCE bystander.c HOST_ONLY)
  baton_offload_program(bystander_library SOURCE bystander.c HOST_ONLY SHARED)
  find_program(BATON_GCC gcc)
  if(BATON_GCC)
    set(source "${CMAKE_CURRENT_SOURCE_DIR}/bystander.c")
    add_custom_command(
      OUTPUT bystander_gomp bystander_asan
      COMMAND "${BATON_GCC}" -fopenmp "${source}" -o bystander_gomp
      COMMAND "${BATON_GCC}" -fsanitize=address "${source}" -o bystander_asan
      DEPENDS "${source}"
      VERBATIM)
    add_custom_target(bystanders_of_gcc DEPENDS bystander_gomp bystander_asan)
  endif()
endif()

baton_test(tasks_test SOURCES bystanders_test.cpp chains_test.cpp predecessors_test.cpp SHARDS 2
           LIBRARIES baton_interface nlohmann_json::nlohmann_json
           DEPENDS omptarget baton baton_sim_hsa baton_sim_cuda offload_chains
                   offload_chains_of_other_clangs offload_graphs offload_late_library late_opener
                   offload_bystander offload_bystander_library bystanders_of_gcc ompt_tool)
