#include "plugin/codes.hpp"

namespace weir::codes {

const Code& no_such_plugin = declare_code({
    .id = "SQL0260",
    .message = "no such plugin",
    .fields = {"error"},
    .meaning = "A backend or a handler is named, but no folder that is searched holds its .so.",
    .fix = "Check the name with `runner plugin list`. Put NAME.so in one of the `dirs` of "
           "[plugins], or give its path.",
});

const Code& plugin_refused = declare_code({
    .id = "SQL0261",
    .message = "the plugin could not be loaded",
    .fields = {"error"},
    .meaning = "The file is not a shared library for this machine, lacks a library or a symbol "
               "that it needs, or is not a plugin that this release can use.",
    .fix = "Act on the cause that the error gives. `ldd FILE` shows the libraries that are "
           "missing.",
});

}  // namespace weir::codes
