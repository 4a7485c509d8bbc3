# Libraries that more than one folder uses. All come from the system: nothing is downloaded.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS filesystem json program_options)
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

# Makes `target` from a library that ships neither a CMake nor a pkg-config file.
function(weir_find_library target library header)
    find_library(WEIR_${library}_LIBRARY ${library} REQUIRED)
    find_path(WEIR_${library}_INCLUDE ${header} REQUIRED)
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES
        IMPORTED_LOCATION "${WEIR_${library}_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${WEIR_${library}_INCLUDE}")
endfunction()

weir_find_library(cctz::cctz cctz cctz/time_zone.h)
