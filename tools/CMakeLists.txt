find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(BATON_HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(BATON_HWLOC_LIBRARY hwloc REQUIRED)

# Everything but the command line, so that tests can link it.
add_library(
    baton_tools STATIC
    agreement.cpp
    bind/bind.cpp
    bind/gpu_choice.cpp
    bind/local_rank.cpp
    bind/topology.cpp
    compare.cpp
    device_survey.cpp
    info.cpp
    installation.cpp
    launch.cpp
    linked_program.cpp
    memory_file.cpp
    process.cpp
    run.cpp
    stock.cpp
    tune/choice.cpp
    tune/round_trip.cpp
    tune/tune.cpp
    cache_command.cpp
    program_file.cpp)
target_link_libraries(baton_tools PUBLIC baton_common PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(baton_tools PRIVATE "${BATON_HWLOC_LIBRARY}")
target_include_directories(baton_tools SYSTEM PRIVATE "${BATON_HWLOC_INCLUDE_DIR}")
if(BATON_SANITIZE)
  target_compile_options(baton_tools PRIVATE -O0) # Builds much faster.
endif()

add_subdirectory(report)

add_executable(baton main.cpp)
target_link_libraries(baton PRIVATE baton_report baton_tools CLI11::CLI11)
target_compile_definitions(baton PRIVATE BATON_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 would double this file's build time, to save a millisecond at start.
target_compile_options(baton PRIVATE -O0)
set_target_properties(baton PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${BATON_BIN_DIR}")
install(TARGETS baton RUNTIME DESTINATION bin)

configure_file(baton.1.in baton.1 @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/baton.1" DESTINATION share/man/man1)
