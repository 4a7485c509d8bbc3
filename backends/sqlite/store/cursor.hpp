#pragma once

#include "store/parts.hpp"

namespace weir::sqlite {

// Where a group stands in its stream.
struct Cursor {
    GroupId group{};
    StreamId stream{};
    MessageId head = 0;
    MessageId claimed = 0;
    bool paused = false;
};

[[nodiscard]] std::optional<Cursor> find_cursor(Transaction& tx, GroupId group);

// Throws codes::no_such_group.
Cursor require_cursor(Transaction& tx, GroupId group);

}  // namespace weir::sqlite
