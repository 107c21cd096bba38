set(product baton_rtl_plugins baton_sim_hsa baton_sim_cuda)

baton_offload_program(stock_cases SOURCE stock_cases.cpp SHARED CLANG 16 TARGETS x86_64 gfx90a
                      OPTIONS -fopenmp-version=51)
add_executable(load_cases load_cases.c)
target_link_libraries(load_cases PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(load_cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                            "${PROJECT_BINARY_DIR}/offload/clang16")

baton_test(
  rtl_test IN_PROCESS
  SOURCES rtl_test.cpp stock_matrix.cpp transfer_list_test.cpp
          "${PROJECT_SOURCE_DIR}/stock/transfer_list.cpp"
  LIBRARIES baton_common baton_test_matrix
  DEPENDS ${product} offload_programs offload_stock_cases load_cases SHARDS 2)
