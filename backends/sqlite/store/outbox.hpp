// weir_outbox, within a transaction.
#pragma once

#include "store/parts.hpp"

namespace weir::sqlite {

void add_to_outbox(Transaction& tx, const Emit& emit);

[[nodiscard]] bool outbox_has_rows(Transaction& tx);

// As MessageLog::move_outbox.
Moved move_outbox_rows(Transaction& tx, std::size_t messages_max);

}  // namespace weir::sqlite
