#pragma once

#include <weir/codes.hpp>

namespace weir::codes {

extern const Code& schedule_timeout_clamped;
extern const Code& stream_not_declared;
extern const Code& reload_refused;
extern const Code& input_unreadable;
extern const Code& output_failed;
extern const Code& no_such_code;

}  // namespace weir::codes
