cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A durable message log in PostgreSQL or SQLite")

option(WEIR_TESTS "Build the tests and the benchmarks" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Dependencies)
include(WeirPlugins)
include(Targets)

add_subdirectory(core)
add_subdirectory(worker)
foreach(folder IN ITEMS backends/postgres backends/sqlite plugins runner)
    if(EXISTS "${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt")
        add_subdirectory(${folder})
    endif()
endforeach()
include(Install)
include(Package)

if(WEIR_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
