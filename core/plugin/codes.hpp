// The codes of finding and loading a plugin.
#pragma once

#include <weir/code.hpp>

namespace weir::codes {

extern const Code& no_such_plugin;
extern const Code& plugin_refused;

}  // namespace weir::codes
