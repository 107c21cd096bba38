baton_offload_program(advised SOURCE advised.c OPTIONS -Xarch_host -g)

baton_test(report_test SOURCES advice_test.cpp comparison_test.cpp page_test.cpp reading_test.cpp
                               report_test.cpp times_test.cpp
           LIBRARIES baton_interface
           DEPENDS omptarget baton baton_sim_hsa baton_sim_cuda offload_advised offload_watched
                   offload_watched_on_host)
