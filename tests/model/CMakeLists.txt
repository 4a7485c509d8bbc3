# The model backend: a library for other tests, and a plugin for the conformance suite.
weir_sources(sources)
list(FILTER sources EXCLUDE REGEX "/plugin/[^/]*$")
add_library(weir_model STATIC ${sources})
target_include_directories(weir_model PUBLIC ..)
target_link_libraries(weir_model PUBLIC weir fmt::fmt)

weir_add_plugin(backend weir_model_plugin plugin/plugin.cpp)
target_link_libraries(weir_model_plugin PRIVATE weir_model)
set_target_properties(weir_model_plugin PROPERTIES
    OUTPUT_NAME model LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_dependencies(tests weir_model_plugin)

# The model has no SQL, so it leaves out the cases that hand a backend some to run.
add_test(NAME backend.model COMMAND backend_tests --warn NoAssertions "~[sql]")
set_tests_properties(backend.model PROPERTIES TIMEOUT 600 ENVIRONMENT
    "WEIR_TEST_BACKEND=$<TARGET_FILE:weir_model_plugin>;WEIR_TEST_SETTINGS={\"name\":\"{name}\"}")
