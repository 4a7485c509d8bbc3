weir_add_suite(engine)
target_link_libraries(engine_tests PRIVATE weir_model)
