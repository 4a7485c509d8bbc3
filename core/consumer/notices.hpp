// What an engine logs of its handler's calls, and of its records.
#pragma once

#include "consumer/state.hpp"

namespace weir::consumer {

// Logs what a span has noticed. A message that failed the start rule also makes its batch stale.
void take_notice(State& state, Batch& batch, const Span::Notice& notice);

// Logs the quarantine and the dead letters of a record that has been applied.
void log_record(const State& state, const Batch& batch, const Record& record);

// For the codes whose fields start with group_id and stream_id.
void log_of_batch(const State& state, const Batch& batch, const Code& code, Array values);

}  // namespace weir::consumer
