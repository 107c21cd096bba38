include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_INCLUDES "${CMAKE_CURRENT_SOURCE_DIR}/compat")
check_cxx_symbol_exists(AMDKFD_IOC_AVAILABLE_MEMORY linux/kfd_ioctl.h BATON_HAVE_KFD_HEADER)
if(NOT BATON_HAVE_KFD_HEADER)
  message(STATUS "The simulated kernel driver is left out: it needs the headers of Linux 6.0")
  return()
endif()
# It must be the first library of a process, and so must a sanitizer's runtime.
if(BATON_SANITIZE)
  return()
endif()

add_library(
  baton_sim_kfd SHARED
  api_watch.cpp aql_ring.cpp buffers.cpp device_files.cpp events.cpp gpu_view.cpp ioctls.cpp
  machine.cpp ring.cpp sdma_ring.cpp sysfs.cpp ../hsa/host_mappings.cpp)
target_include_directories(baton_sim_kfd SYSTEM PUBLIC "${BATON_SIM_HSA_INCLUDE_DIR}" compat)
target_link_libraries(baton_sim_kfd PRIVATE baton_sim_core baton_sim_gfx9)
baton_loadable_library(baton_sim_kfd FILE libbaton-kfd.so FOLDER sim/kfd EXPORTS exports.map)
