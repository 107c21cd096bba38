# One library holds the adapter and all plugins. The names that LLVM's libomptarget opens are small
# libraries that pass its calls on.
add_library(
  baton_rtl SHARED
  adapter.cpp
  launch_board.cpp
  recorder.cpp
  slot.cpp
  stock_device.cpp
  stock_image.cpp
  stream.cpp
  transfer_list.cpp)
target_link_libraries(baton_rtl PRIVATE baton_common baton_out_of_memory)
baton_loadable_library(baton_rtl FILE libbaton-rtl.so EXPORTS adapter.map)

add_custom_target(baton_rtl_plugins)
foreach(version 16 17 18)
  foreach(name amdgpu cuda x86_64)
    set(target baton_rtl${version}_${name})
    add_library(${target} MODULE entry_points.cpp)
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_definitions(${target} PRIVATE BATON_LLVM_VERSION=${version}
                                                 BATON_SLOT_NAME="${name}")
    target_link_libraries(${target} PRIVATE baton_rtl)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/.."
                                               BUILD_WITH_INSTALL_RPATH ON)
    # Only LLVM 16 has two generations of plugins, and it tries this name first.
    set(links "")
    if(version EQUAL 16)
      set(links libomptarget.rtl.${name}.nextgen.so)
    endif()
    baton_loadable_library(${target} FILE libomptarget.rtl.${name}.so FOLDER llvm${version}
                           LINKS ${links})
    add_dependencies(baton_rtl_plugins ${target})
  endforeach()
endforeach()
