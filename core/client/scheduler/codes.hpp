#pragma once

#include <weir/code.hpp>

namespace weir::codes {

extern const Code& schedule_unlogged;  // SQL0058
extern const Code& schedule_changed;   // SQL0062
extern const Code& occurrences_skipped;
extern const Code& schedule_not_fired;
extern const Code& schedules_not_read;

}  // namespace weir::codes
