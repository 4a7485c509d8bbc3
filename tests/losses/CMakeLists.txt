weir_add_suite(losses)
weir_depend_on_folder(losses_tests "${PROJECT_SOURCE_DIR}")
add_dependencies(losses_tests test_handlers)
