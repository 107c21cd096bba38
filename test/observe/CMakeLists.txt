find_package(nlohmann_json REQUIRED)

# ptxas rejects the odd file name in debug information.
baton_offload_program(watched SOURCE watched.c OPTIONS -Xarch_host -g -D_GNU_SOURCE)
# Stock numbers the host after the devices of every image, so its twin holds only one.
baton_offload_program(watched_on_host SOURCE watched.c TARGETS x86_64
                      OPTIONS -D_GNU_SOURCE)

find_path(BATON_OMPT_INCLUDE_DIR omp-tools.h PATHS /usr/lib/llvm-19/lib/clang/19/include REQUIRED)
add_library(ompt_tool MODULE ompt_tool.c)
target_compile_options(ompt_tool PRIVATE -idirafter "${BATON_OMPT_INCLUDE_DIR}" -Wno-unused-parameter)
set_target_properties(ompt_tool PROPERTIES C_VISIBILITY_PRESET default)

baton_test(observe_test SOURCES info_test.cpp ompt_test.cpp profile_test.cpp
                                source_text_test.cpp
                                "${PROJECT_SOURCE_DIR}/runtime/program/source_text.cpp"
                                "${PROJECT_SOURCE_DIR}/runtime/program/loaded_object.cpp"
           LIBRARIES baton_common nlohmann_json::nlohmann_json
           DEPENDS omptarget baton baton_sim_hsa baton_sim_cuda offload_watched
                   offload_watched_on_host ompt_tool)
