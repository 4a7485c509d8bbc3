// The forms in which messages come from the server. `source` is a FROM clause over a
// partition of the log, and what follows it.
#pragma once

#include <string>
#include <string_view>

#include <weir/backend/rows.hpp>

#include "result.hpp"

namespace weir::postgres {

// A row for each message, in the query's order.
[[nodiscard]] std::string row_query(std::string_view source);
[[nodiscard]] backend::Rows from_rows(const Result& result);

// Each row is a pack of messages, with each column joined into one value. That spares the server
// and the client a protocol message for each, and a field that no message has costs nothing. They
// come back in id order.
[[nodiscard]] std::string packing_query(std::string_view source);
[[nodiscard]] backend::Rows from_packs(const Result& result);

// An array of the log's rows, as routine.few_messages gives. None is compacted.
[[nodiscard]] backend::Rows from_json(const Cell& cell);

}  // namespace weir::postgres
