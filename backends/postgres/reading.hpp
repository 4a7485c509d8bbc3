// The queries that fetch messages.
#pragma once

#include <span>

#include <weir/backend/message_log.hpp>

#include "pool.hpp"

namespace weir::postgres {

// As MessageLog::read, and as MessageLog::browse.
[[nodiscard]] backend::Rows read_messages(Pool& pool, const Context& context, StreamId stream,
                                          backend::IdRange ids, const Filter& filter);
[[nodiscard]] backend::Rows read_messages(Pool& pool, const Context& context, StreamId stream,
                                          const backend::Browse& browse);

// Those of `ids`, which are ascending, that the log still has.
[[nodiscard]] backend::Rows read_messages(Pool& pool, const Context& context, StreamId stream,
                                          std::span<const MessageId> ids);

}  // namespace weir::postgres
