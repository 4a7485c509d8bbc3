weir_add_suite(e2e)
weir_depend_on_folder(e2e_tests "${PROJECT_SOURCE_DIR}")
