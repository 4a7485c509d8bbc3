// The codes of running a handler.
#pragma once

#include <weir/code.hpp>

namespace weir::codes {

extern const Code& handler_not_created;
extern const Code& undeclared_code;
extern const Code& trial_failed;

}  // namespace weir::codes
