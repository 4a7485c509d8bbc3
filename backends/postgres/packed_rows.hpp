// Messages travel a column at a time, each column joined into one value. That spares the server and
// the client a protocol message for each row, and a field that no message has costs nothing.
#pragma once

#include <string>
#include <string_view>

#include <weir/backend/rows.hpp>

#include "result.hpp"

namespace weir::postgres {

// A query for the messages in `source`, which is a FROM clause over weir.log and what follows it.
// Each row of its result is one pack.
[[nodiscard]] std::string packing_query(std::string_view source);

// The messages of such a query, in id order.
[[nodiscard]] backend::Rows unpack(const Result& result);

}  // namespace weir::postgres
