include(Offload)

# Everything that perf/run runs.
add_custom_target(perf)
add_dependencies(perf omptarget baton_sim_hsa baton_sim_cuda)

file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
# A sanitizer's build runs no benchmark, but a test of the `baton` command uses QMC.
if(BATON_SANITIZE)
  set(lists qmc/CMakeLists.txt)
endif()
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# Tells perf/run where the compilers' libraries are, as lines "VERSION FOLDER".
set(toolchains "")
foreach(version IN LISTS BATON_CLANG_VERSIONS)
  string(APPEND toolchains "${version} ${BATON_CLANG_${version}_DIR}\n")
endforeach()
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/toolchains.txt" "${toolchains}")
list(JOIN BATON_CLANG_19_TARGETS " " targets)
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/targets.txt" "${targets}\n")

# Checks answers and that the suite works, not times. A sanitizer would have to be preloaded.
if(NOT BATON_SANITIZE)
  add_test(NAME perf_quick COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" --quick all
                                   --build "${PROJECT_BINARY_DIR}"
                                   --output "${CMAKE_CURRENT_BINARY_DIR}/quick")
  set_tests_properties(perf_quick PROPERTIES TIMEOUT 600)
endif()
