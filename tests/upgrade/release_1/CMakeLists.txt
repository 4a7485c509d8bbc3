# The test programs that also run against release 1, built with its headers and its library, as an
# application's are. scripts/build-release configures this project.
cmake_minimum_required(VERSION 3.25)
project(release_1_programs LANGUAGES CXX)

find_package(weir REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(SQLite3 REQUIRED)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)

cmake_path(SET tests NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
# The notes of the chaos programs need one header of core/, which includes nothing else of Weir's.
include_directories("${tests}" "${tests}/../core")

add_executable(upgrade_client ../client.cpp)
target_link_libraries(upgrade_client PRIVATE weir::client)

add_executable(chaos_producer
    "${tests}/chaos/programs/producer.cpp" "${tests}/support/sql_session.cpp")
target_link_libraries(chaos_producer PRIVATE weir::client fmt::fmt PkgConfig::libpq SQLite::SQLite3)

weir_add_handler(chaos_handler "${tests}/chaos/programs/handler.cpp")
