weir_sources(sources)
add_library(weir SHARED ${sources})
target_include_directories(weir
    PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    PRIVATE .)
target_compile_features(weir PUBLIC cxx_std_20)
target_compile_options(weir PRIVATE -fno-semantic-interposition)
target_link_libraries(weir
    PUBLIC Threads::Threads
    PRIVATE Boost::filesystem Boost::json cctz::cctz fmt::fmt spdlog::spdlog
            tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
set_target_properties(weir PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_source_files_properties(base/version.cpp PROPERTIES
    COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
