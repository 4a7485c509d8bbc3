// weir_outbox, within a transaction.
#pragma once

#include "store/parts.hpp"

namespace weir::sqlite {

void add_to_outbox(Transaction& tx, const Emit& emit);

// Whether it has any but those of the streams in `skipped`.
[[nodiscard]] bool outbox_has_rows(Transaction& tx, std::span<const StreamId> skipped);

// As MessageLog::move_outbox, but for all streams at once: throws the StreamTrouble of the first
// whose rows are refused.
Moved move_outbox_rows(Transaction& tx, std::size_t messages_max,
                       std::span<const StreamId> skipped);

}  // namespace weir::sqlite
