# `cmake --install`, and the package for find_package(weir). An installation can be moved: each
# part finds the others by a relative path. Plugins and the worker add their own rules.

include(CMakePackageConfigHelpers)

install(TARGETS weir weir_handler_api weir_backend_api EXPORT weir
    LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY core/include/weir DESTINATION include)
install(EXPORT weir NAMESPACE weir:: FILE weirTargets.cmake DESTINATION lib/cmake/weir)

write_basic_package_version_file(weirConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/weirConfig.cmake cmake/WeirPlugins.cmake cmake/handler.map cmake/backend.map
              "${PROJECT_BINARY_DIR}/weirConfigVersion.cmake"
        DESTINATION lib/cmake/weir)
