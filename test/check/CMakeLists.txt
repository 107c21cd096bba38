find_package(nlohmann_json REQUIRED)

# One source in C and in C++, plain and optimised, since the checker reads the machine code.
baton_offload_program(mistakes SOURCE mistakes.c TARGETS x86_64 OPTIONS -g)
baton_offload_program(mistakes_cpp SOURCE mistakes_cpp.cpp TARGETS x86_64 OPTIONS -g -O2)
baton_offload_program(mistakes_gpu SOURCE mistakes.c TARGETS gfx90a OPTIONS -Xarch_host -g)

baton_test(check_test SOURCES check_test.cpp x86_test.cpp
                              "${PROJECT_SOURCE_DIR}/runtime/observe/check/x86.cpp"
           LIBRARIES baton_interface nlohmann_json::nlohmann_json
           DEPENDS omptarget baton baton_sim_hsa offload_mistakes offload_mistakes_cpp
                   offload_mistakes_gpu)
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libasan.so
                OUTPUT_VARIABLE asan_library OUTPUT_STRIP_TRAILING_WHITESPACE)
target_compile_definitions(check_test PRIVATE BATON_ASAN_LIBRARY="${asan_library}")
