find_package(simdjson REQUIRED)

file(READ page.css page_style)
file(READ page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.js)
configure_file(page_assets.h.in generated/page_assets.h @ONLY)

add_library(
    baton_report STATIC
    advice.cpp
    comparison.cpp
    device_use.cpp
    event_sorter.cpp
    json_stream.cpp
    page.cpp
    report_command.cpp
    summary.cpp
    table.cpp
    text.cpp
    trace.cpp
    trace_reader.cpp
    wording.cpp)
target_include_directories(baton_report PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(baton_report PUBLIC baton_common PRIVATE simdjson::simdjson)
if(BATON_SANITIZE)
  target_compile_options(baton_report PRIVATE -O0) # Builds much faster.
endif()
