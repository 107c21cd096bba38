# What every construct runs through is compiled as one unit, so that it inlines across files.
file(GLOB hot_path CONFIGURE_DEPENDS api/constructs.cpp clauses/*.cpp construct/*.cpp mapping/*.cpp
     program/libomp.cpp table/*.cpp)
file(GLOB rest CONFIGURE_DEPENDS */*.cpp)
file(GLOB tasks CONFIGURE_DEPENDS tasks/*.cpp)
list(REMOVE_ITEM rest ${hot_path} ${tasks})
file(GLOB checker CONFIGURE_DEPENDS observe/check/*.cpp)

add_library(omptarget SHARED ${hot_path} ${tasks} ${rest} ${checker})
target_link_libraries(omptarget PRIVATE baton_common baton_out_of_memory)
set_target_properties(omptarget PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${hot_path} PROPERTIES UNITY_GROUP hot_path)
set_source_files_properties(${tasks} PROPERTIES UNITY_GROUP tasks)
set_source_files_properties(${rest} PROPERTIES UNITY_GROUP rest)
set_source_files_properties(${checker} PROPERTIES UNITY_GROUP checker)

# One file under every compiler's soname, so that a process loads it once whatever it was built by.
set(other_versions 16 17 18.1 20.1 21.1 22.1 23.1)
list(TRANSFORM other_versions PREPEND libomptarget.so.)
baton_loadable_library(omptarget FILE libomptarget.so.19.1 EXPORTS exports.map
                       LINKS libomptarget.so ${other_versions})

# It is preloaded into programs of every kind, and so never carries a sanitizer.
add_library(baton_tasks SHARED tasks/preload.c)
set_target_properties(baton_tasks PROPERTIES BATON_UNINSTRUMENTED ON LINK_OPTIONS "")
target_include_directories(baton_tasks PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(baton_tasks PRIVATE _GNU_SOURCE)
target_link_libraries(baton_tasks PRIVATE ${CMAKE_DL_LIBS})
baton_loadable_library(baton_tasks FILE libbaton-tasks.so)
add_dependencies(omptarget baton_tasks)

add_subdirectory(flang)
