#pragma once

#include <weir/schedules.hpp>

namespace weir {

// Checks all that needs no database. Throws an Error with the reason, whose value `key` names the
// member of `spec` that is at fault.
void check_schedule(const ScheduleSpec& spec);

}  // namespace weir
