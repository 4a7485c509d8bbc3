# A library apart from its suite, since suites are compiled without optimisation.
weir_sources(sources)
list(FILTER sources EXCLUDE REGEX "/suite/[^/]*$")
add_library(weir_simulation STATIC ${sources})
target_include_directories(weir_simulation PRIVATE "${PROJECT_SOURCE_DIR}/core")
target_link_libraries(weir_simulation PUBLIC weir_model)

add_subdirectory(suite)
