#pragma once

#include <weir/code.hpp>

namespace weir::codes {

// Each kind of alert has a code too: see code_of.
extern const Code& alert_resolved;

}  // namespace weir::codes
