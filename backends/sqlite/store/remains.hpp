// Destroying streams and groups. One short transaction removes the object, which frees its name,
// and lists it in weir_remains. Later transactions remove its rows in steps.
#pragma once

#include "store/cursor.hpp"

namespace weir::sqlite {

void remove_stream(Transaction& tx, StreamId stream);
void remove_group(Transaction& tx, const Cursor& cursor);

// Outbox rows name their stream. So before a stream takes a name, this removes the rows that a
// destroyed stream has left under it.
void clear_stream_name(Transaction& tx, const std::string& name);

// Removes the rows that a destroyed stream, or the destroyed groups of a stream, have left. If the
// file is busy, it leaves the rest to upkeep.
void remove_remains_of(File& file, const Context& context, StreamId stream);

// One bounded pass over what interrupted calls of that have left.
void remove_some_remains(File& file, const Context& context);

}  // namespace weir::sqlite
