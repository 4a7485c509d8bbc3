weir_add_suite(unit)
target_link_libraries(unit_tests PRIVATE cctz::cctz weir_runner)
weir_depend_on_folder(unit_tests "${PROJECT_SOURCE_DIR}")
