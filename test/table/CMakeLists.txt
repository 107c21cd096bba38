# These compile the runtime's lower folders themselves, with a monitor of their own.
set(product
    clauses/clauses.cpp
    clauses/strided_section.cpp
    mapping/attacher.cpp
    mapping/copy_list.cpp
    mapping/going_ahead.cpp
    mapping/mapping.cpp
    mapping/new_storage.cpp
    mapping/rules.cpp
    mapping/table_routines.cpp
    program/library.cpp
    program/loaded_object.cpp
    program/registry.cpp
    program/source_text.cpp
    table/entry_index.cpp
    table/transaction.cpp
    table/transaction_ahead.cpp)
list(TRANSFORM product PREPEND "${PROJECT_SOURCE_DIR}/runtime/")

# Sanitizers cannot follow the scheduler's switches between stacks. They see this code in the
# threaded OpenMP programs.
if(NOT BATON_SANITIZE)
  add_library(baton_scheduled_table STATIC ${product} scheduler.cpp stage.cpp)
  set_target_properties(baton_scheduled_table PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(baton_scheduled_table PUBLIC baton_common)
  baton_test(table_test IN_PROCESS SOURCES address_map_test.cpp clauses_test.cpp
             interleaving_test.cpp LIBRARIES baton_scheduled_table)
endif()
