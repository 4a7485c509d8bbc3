# `make test` compiles this suite. Only `make test-upgrade` runs it, since it needs release 1's build.
add_executable(upgrade_client client.cpp)
target_link_libraries(upgrade_client PRIVATE weir)

add_executable(upgrade_tests upgrade_test.cpp)
target_link_libraries(upgrade_tests PRIVATE weir_test_support)
set_target_properties(upgrade_client upgrade_tests PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/upgrade")
add_dependencies(upgrade_tests upgrade_client runner weir_postgres weir_sqlite weir_probe)
add_dependencies(tests upgrade_tests)
