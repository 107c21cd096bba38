# What an installation holds besides the binaries, and the .deb and .tar.gz that `cpack` makes.
include(CMakePackageConfigHelpers)

set(package_files "${CMAKE_CURRENT_LIST_DIR}/package")
write_basic_package_version_file(BatonConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${package_files}/BatonConfig.cmake" "${package_files}/BatonOffloadProgram.cmake"
              "${PROJECT_BINARY_DIR}/BatonConfigVersion.cmake"
        DESTINATION lib/cmake/Baton)
install(FILES "${package_files}/modulefile" DESTINATION share/baton/modulefiles/baton
        RENAME ${PROJECT_VERSION})
install(FILES examples/saxpy.c examples/heat.f90 DESTINATION share/baton/examples)
install(DIRECTORY examples/cmake examples/plugin DESTINATION share/baton/examples)
install(DIRECTORY docs/ DESTINATION share/doc/baton)
install(FILES LICENSE DESTINATION share/doc/baton RENAME copyright)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME baton)
set(CPACK_PACKAGE_CONTACT "The Baton project")
set(CPACK_PACKAGE_DESCRIPTION
    "A drop-in libomptarget for programs built by clang 16 to 23, with the baton
command and simulated AMD and NVIDIA drivers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clang-19, libomp-19-dev, libhsa-runtime-dev, libfmt-dev, libexpected-dev")
include(CPack)
