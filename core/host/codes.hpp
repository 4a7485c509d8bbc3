// The codes of plugins and their hosting.
#pragma once

#include <weir/code.hpp>

namespace weir::codes {

extern const Code& no_such_plugin;
extern const Code& plugin_refused;
extern const Code& handler_not_created;
extern const Code& undeclared_code;
extern const Code& trial_failed;

}  // namespace weir::codes
