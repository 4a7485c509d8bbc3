#pragma once

#include <stop_token>

#include <weir/log.hpp>

namespace weir {

class Session;

// Fires every stored schedule, by the database's clock, until `stop`. Any number of runners may do
// so at once: each occurrence is produced by one. Logs its own trouble and never throws.
void run_schedules(std::stop_token stop, Session& session, const Logger& logger);

}  // namespace weir
