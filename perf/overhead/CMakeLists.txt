# Times on the host come from binaries with no GPU image, so that stock cannot pick a GPU for them.
foreach(name overhead startup loop)
  baton_offload_program(perf_${name} SOURCE ${name}.c CLANG 16 19 TARGETS x86_64
                        OPTIONS -O2 -D_GNU_SOURCE)
endforeach()
baton_offload_program(perf_growth SOURCE growth.c TARGETS x86_64 OPTIONS -O2)
baton_offload_program(perf_overhead_gpu SOURCE overhead.c OPTIONS -D_GNU_SOURCE)
baton_offload_program(perf_host_tasks SOURCE host_tasks.c HOST_ONLY OPTIONS -O2)
baton_offload_program(perf_host_tasks_library SOURCE host_tasks.c HOST_ONLY SHARED OPTIONS -O2)

add_executable(perf_opener opener.c)
target_link_libraries(perf_opener PRIVATE ${CMAKE_DL_LIBS})

add_executable(perf_floor floor.c)
target_include_directories(perf_floor PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(perf_floor PRIVATE -O2 -Wno-unused-parameter)

add_dependencies(perf perf_floor offload_perf_overhead offload_perf_overhead_gpu
                 offload_perf_startup offload_perf_loop offload_perf_growth perf_opener
                 offload_perf_host_tasks offload_perf_host_tasks_library)
