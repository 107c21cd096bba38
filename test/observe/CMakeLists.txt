find_package(nlohmann_json REQUIRED)

# ptxas rejects the odd file name in debug information.
baton_offload_program(watched SOURCE watched.c OPTIONS -Xarch_host -g -D_GNU_SOURCE)
# Stock numbers the host after the devices of every image, so its twin holds only one.
baton_offload_program(watched_on_host SOURCE watched.c TARGETS x86_64
                      OPTIONS -D_GNU_SOURCE)

find_path(BATON_OMPT_INCLUDE_DIR omp-tools.h PATHS /usr/lib/llvm-19/lib/clang/19/include REQUIRED)
foreach(tool ompt_tool ompt_tracer)
  add_library(${tool} MODULE ${tool}.c)
  target_compile_options(${tool} PRIVATE -idirafter "${BATON_OMPT_INCLUDE_DIR}" -Wno-unused-parameter)
  set_target_properties(${tool} PROPERTIES C_VISIBILITY_PRESET default)
endforeach()

baton_test(timeline_test SOURCES ompt_trace_test.cpp timeline_test.cpp
           LIBRARIES nlohmann_json::nlohmann_json
           DEPENDS omptarget baton_sim_hsa baton_sim_cuda baton_sim_kfd offload_watched ompt_tracer)
# Where the real ROCr can run, it is one more driver.
if(TARGET kfd_test)
  target_sources(timeline_test PRIVATE ../kfd/rocr.cpp)
  get_target_property(rocr_folders kfd_test COMPILE_DEFINITIONS)
  target_compile_definitions(timeline_test PRIVATE ${rocr_folders})
endif()

baton_test(observe_test SOURCES info_test.cpp ompt_test.cpp profile_test.cpp
                                source_text_test.cpp
                                "${PROJECT_SOURCE_DIR}/runtime/program/source_text.cpp"
                                "${PROJECT_SOURCE_DIR}/runtime/program/loaded_object.cpp"
           LIBRARIES baton_common nlohmann_json::nlohmann_json
           DEPENDS omptarget baton baton_sim_hsa baton_sim_cuda offload_watched
                   offload_watched_on_host ompt_tool)
