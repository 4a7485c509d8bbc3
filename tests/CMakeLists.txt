find_package(Catch2 CONFIG REQUIRED)

# `make build` leaves the tests out; `make test` builds this target too.
set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
add_custom_target(tests)

# Builds the current folder as the program tests/NAME_tests, with one CTest test for each file.
function(weir_add_suite name)
    weir_sources(sources)
    add_executable(${name}_tests ${sources})
    target_link_libraries(${name}_tests PRIVATE weir_test_support)
    set_target_properties(${name}_tests PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    add_dependencies(tests ${name}_tests)
    list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
    foreach(source IN LISTS sources)
        get_filename_component(file "${source}" NAME_WE)
        string(REGEX REPLACE "_test$" "" subject "${file}")
        add_test(NAME ${name}.${subject}
                 COMMAND ${name}_tests --filenames-as-tags --warn NoAssertions "[#${file}]")
        set_tests_properties(${name}.${subject} PROPERTIES TIMEOUT 600)
    endforeach()
endfunction()

# Makes `target` wait for all that `folder` builds, tests aside: what it runs or loads at run time.
function(weir_depend_on_folder target folder)
    get_directory_property(built DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
    list(REMOVE_ITEM children "${PROJECT_SOURCE_DIR}/tests")
    if(built)
        add_dependencies(${target} ${built})
    endif()
    foreach(child IN LISTS children)
        weir_depend_on_folder(${target} "${child}")
    endforeach()
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
    get_filename_component(folder "${list}" DIRECTORY)
    add_subdirectory("${folder}")
endforeach()
