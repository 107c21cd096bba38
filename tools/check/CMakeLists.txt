add_library(baton_check STATIC check_command.cpp findings.cpp output.cpp wording.cpp)
target_link_libraries(baton_check PUBLIC baton_report baton_tools
                      PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(baton_check PRIVATE -O0) # Builds much faster, and has little to do.

# It is preloaded into shells, which must not get a sanitizer with it.
add_library(baton_heap MODULE heap_library.c signal_masks.c)
set_target_properties(baton_heap PROPERTIES UNITY_BUILD OFF BATON_UNINSTRUMENTED ON LINK_OPTIONS "")
target_compile_options(baton_heap PRIVATE -fno-builtin)
target_link_libraries(baton_heap PRIVATE ${CMAKE_DL_LIBS})
baton_loadable_library(baton_heap FILE libbaton-heap.so)
