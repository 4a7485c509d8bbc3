// The background work that keeps the tables small and the outbox empty.
#pragma once

#include <functional>
#include <stop_token>

#include <weir/backend.hpp>

namespace weir {

class Presence;

// One bounded pass over every stream. Returns whether another is needed to keep up.
bool upkeep_pass(const Context& context, backend::Backend& backend, const Logger& logger);

// Makes a pass every `interval` while this runner holds the upkeep lease.
void run_upkeep(const std::stop_token& stop, backend::Backend& backend, Presence& presence,
                Duration interval, const Logger& logger);

}  // namespace weir
