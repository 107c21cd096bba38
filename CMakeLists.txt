cmake_minimum_required(VERSION 3.25)
project(Baton VERSION 0.1.0 DESCRIPTION "An OpenMP target-offload runtime" LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests and benchmarks" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(BuildRules)

foreach(part include plugins/shared plugins/host plugins/amdgpu plugins/cuda plugins/version1
             common runtime device_library stock sim tools)
  add_subdirectory(${part})
endforeach()

include(Packaging)

if(BUILD_TESTING)
  enable_testing()
  foreach(part test examples perf)
    add_subdirectory(${part})
  endforeach()
endif()
