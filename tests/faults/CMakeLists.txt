weir_add_suite(faults)
weir_depend_on_folder(faults_tests "${PROJECT_SOURCE_DIR}")
