add_executable(chaos main.cpp)
target_link_libraries(chaos PRIVATE chaos_harness)

add_executable(chaos_producer producer.cpp)
target_link_libraries(chaos_producer PRIVATE weir_test_support)

weir_add_handler(chaos_handler handler.cpp)
target_include_directories(chaos_handler PRIVATE ../.. "${PROJECT_SOURCE_DIR}/core")
target_compile_options(chaos_handler PRIVATE -O0)
set_target_properties(chaos_handler PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/chaos")
