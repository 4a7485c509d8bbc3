# find_package(weir) gives:
#   weir::client    libweir, for programs that produce, inspect or embed a Runtime
#   weir::handler   the handler headers, with nothing to link
#   weir::backend   what a backend is built on
#   weir_add_handler() and weir_add_plugin(), from WeirPlugins.cmake

include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/weirTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/WeirPlugins.cmake")
