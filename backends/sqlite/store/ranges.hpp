// weir_range, within a transaction.
#pragma once

#include "store/cursor.hpp"

namespace weir::sqlite {

struct Range {
    IdRange ids{};
    std::optional<std::vector<MessageId>> pending{};  // unset is all of `ids`
    Token token{};                                    // zero once it is handed back
    Time expires_at{};
    std::int32_t reclaims = 0;
    bool reclaimed = false;
    bool reserved = false;

    [[nodiscard]] bool holds(MessageId id) const;

    // The same range with no owner.
    [[nodiscard]] Range handed_back() const;

    // The part of it up to `high`, and the part above. Nothing if that part has no pending id.
    [[nodiscard]] std::optional<Range> up_to(MessageId high) const;
    [[nodiscard]] std::optional<Range> above(MessageId low) const;
};

// Lowest first.
[[nodiscard]] std::vector<Range> ranges_of(Transaction& tx, GroupId group);
[[nodiscard]] std::optional<Range> range_with(Transaction& tx, GroupId group, Token token);
void insert_range(Transaction& tx, GroupId group, const Range& range);

// As in Claims. The second only moves the range, and leaves the results to its caller.
[[nodiscard]] std::optional<ClaimedRange> take_range(Transaction& tx, const Claim& claim);
void advance_range(Transaction& tx, const Range& range, const Results& results,
                   const RangeProgress& progress);

}  // namespace weir::sqlite
