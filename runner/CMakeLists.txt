weir_sources(sources)
list(FILTER sources EXCLUDE REGEX "/runner/main\\.cpp$")

# All but main(), so that unit tests can link it.
add_library(weir_runner STATIC ${sources})
target_include_directories(weir_runner PUBLIC . "${PROJECT_SOURCE_DIR}/core")
target_link_libraries(weir_runner PUBLIC weir fmt::fmt PRIVATE Boost::program_options)
weir_embed(weir_runner weir::runner::troubleshooting_page
           "${PROJECT_SOURCE_DIR}/docs/troubleshooting.md")
weir_embed(weir_runner weir::runner::project_cmake scaffold/CMakeLists.txt.in)
weir_embed(weir_runner weir::runner::project_source scaffold/handler.cpp.in)
weir_embed(weir_runner weir::runner::project_config scaffold/weir.toml.in)
weir_embed(weir_runner weir::runner::project_readme scaffold/README.md.in)

# Linked whole, so that every log code is declared whether or not anything refers to its file.
add_executable(runner main.cpp)
target_link_libraries(runner PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,weir_runner>")
set_target_properties(runner PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
add_dependencies(runner weir_worker)
install(TARGETS runner RUNTIME DESTINATION bin)
