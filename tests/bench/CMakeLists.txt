find_package(SQLite3 REQUIRED)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)

weir_sources(sources)
add_executable(bench ${sources})
target_link_libraries(bench PRIVATE weir_test_support PkgConfig::libpq SQLite::SQLite3)
set_target_properties(bench PROPERTIES
    OUTPUT_NAME benchmarks RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
# Linked last, so that it comes after the -O0 that the tests' support brings along.
add_library(bench_optimised INTERFACE)
target_compile_options(bench_optimised INTERFACE -O2)
target_link_libraries(bench PRIVATE bench_optimised)
weir_depend_on_folder(bench "${PROJECT_SOURCE_DIR}")
add_dependencies(tests bench)
