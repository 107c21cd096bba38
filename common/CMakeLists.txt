file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/out_of_memory.cpp$")
add_library(baton_common STATIC ${sources})
target_link_libraries(baton_common PUBLIC baton_interface
                      PRIVATE baton_plugin_amdgpu baton_plugin_cuda baton_plugin_host
                              baton_plugin_version1)

# For the libraries that programs load. A sanitized one shares the program's libstdc++.
add_library(baton_out_of_memory INTERFACE)
if(NOT BATON_SANITIZE)
  target_sources(baton_out_of_memory INTERFACE base/out_of_memory.cpp)
endif()
