add_library(baton_plugin_host STATIC call_kernel.cpp host_module.cpp host_plugin.cpp
                                     host_queue.cpp loader_checks.cpp)
target_link_libraries(baton_plugin_host PUBLIC baton_interface PRIVATE baton_elf_checks)
