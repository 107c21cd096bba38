find_package(rapidcheck REQUIRED)

baton_test(common_test IN_PROCESS
           SOURCES block_cache_test.cpp memory_test.cpp pin_table_test.cpp policy_test.cpp
           LIBRARIES baton_common rapidcheck)
