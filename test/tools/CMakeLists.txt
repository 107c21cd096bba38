set(example "${PROJECT_SOURCE_DIR}/examples/saxpy.c")
baton_offload_program(saxpy SOURCE "${example}" OPTIONS -g)
baton_offload_program(saxpy_with_rpath SOURCE "${example}" TARGETS x86_64
                      OPTIONS "-Wl,--disable-new-dtags,-rpath,${BATON_CLANG_19_DIR}/stock")
baton_offload_program(own_runtime SOURCE own_runtime.c TARGETS x86_64
                      OPTIONS -Wl,--as-needed)
baton_offload_program(crash SOURCE crash.c TARGETS x86_64 OPTIONS -g)

baton_test(tools_test SOURCES bind_test.cpp check_includes_test.cpp command_test.cpp
                              settings_page_test.cpp tune_test.cpp
           LIBRARIES baton_tools
           DEPENDS omptarget baton baton_sim_kfd baton_sim_hsa baton_sim_cuda offload_saxpy offload_perf_qmc_gpu
                   offload_saxpy_with_rpath offload_own_runtime offload_crash offload_counter_19)
