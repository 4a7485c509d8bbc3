#pragma once

#include "store/keys.hpp"

namespace weir::sqlite {

// Writes the exception rows, the delivery log and the emits. Then arms the keys of those rows, and
// those in `changed`.
void write_results(Transaction& tx, const Cursor& cursor, const Results& results,
                   KeySet changed = {});

// Does nothing if the message is gone.
void log_delivery(Transaction& tx, const Cursor& cursor, const Delivery& delivery);

// Adds the row's key, if it has one, to `changed`.
void remove_exception(Transaction& tx, GroupId group, MessageId id, KeySet& changed);

}  // namespace weir::sqlite
