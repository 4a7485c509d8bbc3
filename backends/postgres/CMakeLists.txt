pkg_check_modules(libpqxx REQUIRED IMPORTED_TARGET libpqxx)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)

weir_add_backend(postgres)
target_link_libraries(weir_postgres PRIVATE PkgConfig::libpqxx PkgConfig::libpq)
weir_embed(weir_postgres weir::postgres::schema_sql
    schema/tables.sql schema/basics.sql schema/partitions.sql schema/catalog.sql schema/append.sql
    schema/outbox.sql schema/keys.sql schema/ranges.sql schema/exceptions.sql schema/repair.sql
    schema/scheduling.sql schema/upkeep.sql schema/views.sql)
