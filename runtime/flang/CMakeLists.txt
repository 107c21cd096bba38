# An object rather than an archive: it must win over libomp, which comes earlier in an image's link.
add_library(baton_flang_host_code OBJECT host_kernels.c)
set_target_properties(baton_flang_host_code PROPERTIES BATON_UNINSTRUMENTED ON UNITY_BUILD OFF)
set(object "${BATON_LIB_DIR}/flang-host.o")
add_custom_command(
  OUTPUT "${object}"
  COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_OBJECTS:baton_flang_host_code> "${object}"
  DEPENDS baton_flang_host_code $<TARGET_OBJECTS:baton_flang_host_code>
  VERBATIM)
add_custom_target(baton_flang_host ALL DEPENDS "${object}")
install(FILES "${object}" DESTINATION "${BATON_LIB_SUBDIR}")
