find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(BATON_HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(BATON_HWLOC_LIBRARY hwloc REQUIRED)

# Everything but the command line, so that tests can link it.
add_library(
    baton_tools STATIC
    bind/bind.cpp
    bind/gpu_choice.cpp
    bind/local_rank.cpp
    bind/topology.cpp
    cache/cache_command.cpp
    compare/agreement.cpp
    compare/compare.cpp
    flags/flags.cpp
    info/info.cpp
    launch/launch.cpp
    launch/stock.cpp
    launch/witness.cpp
    program/device_survey.cpp
    program/installation.cpp
    program/linked_program.cpp
    program/program_file.cpp
    run/run.cpp
    run/supervise.cpp
    system/memory_file.cpp
    system/process.cpp
    system/temporary_folder.cpp
    tune/choice.cpp
    tune/round_trip.cpp
    tune/tune.cpp)
target_link_libraries(baton_tools PUBLIC baton_common PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(baton_tools PRIVATE "${BATON_HWLOC_LIBRARY}")
target_include_directories(baton_tools SYSTEM PRIVATE "${BATON_HWLOC_INCLUDE_DIR}")
if(BATON_SANITIZE)
  target_compile_options(baton_tools PRIVATE -O0) # Builds much faster.
endif()

add_subdirectory(report)
add_subdirectory(check)

# It is preloaded into shells, which must not get a sanitizer with it.
add_library(baton_witness MODULE launch/witness_library.c)
set_target_properties(baton_witness PROPERTIES BATON_UNINSTRUMENTED ON LINK_OPTIONS "")
target_link_libraries(baton_witness PRIVATE ${CMAKE_DL_LIBS})
baton_loadable_library(baton_witness FILE libbaton-witness.so)

add_executable(baton main.cpp)
target_link_libraries(baton PRIVATE baton_check baton_report baton_tools CLI11::CLI11)
add_dependencies(baton baton_device_library baton_heap baton_witness)
target_compile_definitions(baton PRIVATE BATON_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 would double this file's build time, to save a millisecond at start.
target_compile_options(baton PRIVATE -O0)
set_target_properties(baton PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${BATON_BIN_DIR}")
install(TARGETS baton RUNTIME DESTINATION bin)

configure_file(baton.1.in baton.1 @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/baton.1" DESTINATION share/man/man1)
