weir_add_suite(unit)
