# What every construct runs through is compiled as one unit, so that it inlines across files.
set(hot_path
    api/constructs.cpp
    construct/bare_storage.cpp
    construct/construct.cpp
    mapping/copy_list.cpp
    table/holdings.cpp
    tasks/libomp.cpp
    clauses/map_items.cpp
    mapping/mapping.cpp
    mapping/mapping_plan.cpp
    table/mapping_table.cpp
    mapping/new_storage.cpp)
set(support
    mapping/attacher.cpp
    construct/construct_lease.cpp
    devices/device_list.cpp
    devices/device_selection.cpp
    construct/explicit_copy.cpp
    devices/image_cache.cpp
    devices/interop.cpp
    program/library.cpp
    program/loaded_object.cpp
    program/registry.cpp
    program/source_text.cpp
    clauses/strided_section.cpp
    devices/target_device.cpp)
set(routines api/copies.cpp api/devices.cpp api/interop.cpp api/legacy.cpp api/memory.cpp
             api/registration.cpp)
set(observe
    observe/hooks.cpp
    observe/info.cpp
    observe/ompt.cpp
    observe/profile.cpp
    observe/routines.cpp
    observe/site.cpp
    observe/trace_file.cpp
    observe/watch.cpp)

add_library(omptarget SHARED ${hot_path} ${support} ${routines} ${observe})
target_link_libraries(omptarget PRIVATE baton_common baton_out_of_memory)
set_target_properties(omptarget PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${hot_path} PROPERTIES UNITY_GROUP hot_path)
set_source_files_properties(${support} ${routines} ${observe} PROPERTIES UNITY_GROUP rest)

# One file under every compiler's soname, so that a process loads it once whatever it was built by.
set(other_versions 16 17 18.1 20.1 21.1 22.1 23.1)
list(TRANSFORM other_versions PREPEND libomptarget.so.)
baton_loadable_library(omptarget FILE libomptarget.so.19.1 EXPORTS exports.map
                       LINKS libomptarget.so ${other_versions})
