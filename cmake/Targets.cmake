# How the kinds of target in this tree are made.

# Sets `variable` to the C and C++ sources below the current folder.
function(weir_sources variable)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS *.cpp *.c)
    set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Builds the current folder as lib/weir/backends/NAME.so, in the target weir_NAME.
function(weir_add_backend name)
    weir_sources(sources)
    weir_add_plugin(backend weir_${name} ${sources})
    target_link_libraries(weir_${name} PRIVATE fmt::fmt)
    target_include_directories(weir_${name} PRIVATE .)
    target_link_options(weir_${name} PRIVATE "LINKER:--no-undefined")
    set_target_properties(weir_${name} PROPERTIES OUTPUT_NAME ${name} INSTALL_RPATH "$ORIGIN/../.."
        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/weir/backends")
    install(TARGETS weir_${name} LIBRARY DESTINATION lib/weir/backends)
endfunction()

# Compiles text files into `target`, joined in order, as `extern const std::string_view symbol`.
# `symbol` has its namespace, such as weir::sqlite::schema_sql.
function(weir_embed target symbol)
    list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" REGEX "^[^/]" OUTPUT_VARIABLE files)
    string(MAKE_C_IDENTIFIER ${symbol} stem)
    set(output "${CMAKE_CURRENT_BINARY_DIR}/embedded/${stem}.cpp")
    add_custom_command(OUTPUT "${output}"
        COMMAND ${CMAKE_COMMAND} "-DSYMBOL=${symbol}" "-DFILES=${files}" "-DOUTPUT=${output}"
                -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
        DEPENDS ${files} "${PROJECT_SOURCE_DIR}/cmake/embed.cmake" VERBATIM)
    set_source_files_properties("${output}" PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
    target_sources(${target} PRIVATE "${output}")
endfunction()
