# The conformance suite: one program, run once for each way of reaching a bundled backend.
weir_sources(sources)
add_executable(backend_tests ${sources})
target_link_libraries(backend_tests PRIVATE weir_test_support)
set_target_properties(backend_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_dependencies(tests backend_tests)
foreach(backend IN ITEMS weir_sqlite weir_postgres)
    if(TARGET ${backend})
        add_dependencies(backend_tests ${backend})
    endif()
endforeach()

foreach(engine IN ITEMS sqlite postgres pgbouncer)
    add_test(NAME backend.${engine} COMMAND backend_tests --warn NoAssertions)
    set_tests_properties(backend.${engine} PROPERTIES
        ENVIRONMENT WEIR_TEST_BACKEND=${engine} TIMEOUT 600)
endforeach()

# The way that an outside backend is tested, with the bundled SQLite one standing in for it.
add_test(NAME backend.outside COMMAND backend_tests "every field comes back as it was appended")
set_tests_properties(backend.outside PROPERTIES ENVIRONMENT
    "WEIR_TEST_BACKEND=$<TARGET_FILE:weir_sqlite>;WEIR_TEST_SETTINGS={\"path\":\"{folder}/{name}.db\"}")
