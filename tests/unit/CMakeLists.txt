weir_add_suite(unit)
target_link_libraries(unit_tests PRIVATE cctz::cctz)
