// The rules about keys in weir/backend/consuming.hpp: what holds a key, and what is armed.
#pragma once

#include <map>
#include <set>

#include "store/cursor.hpp"

namespace weir::sqlite {

using KeySet = std::set<std::string, std::less<>>;

// How one group's keys stand. It reads the ranges once, so it must not outlive a change to them.
class Keys {
  public:
    // Only the ranges that lie wholly at or below `high` count.
    Keys(Transaction& tx, const Cursor& cursor, MessageId high)
        : tx_(tx), cursor_(cursor), high_(high) {}

    struct Hold {
        MessageId first = 0;    // the lowest pending message with the key
        bool reserved = false;  // by any of the ranges that hold it
    };

    // Null if no range holds the key.
    [[nodiscard]] const Hold* hold(std::string_view key);

    [[nodiscard]] bool inflight(std::string_view key);
    [[nodiscard]] MessageId first_live(std::string_view key);  // or 0

    // For a restricted row that isn't inflight.
    [[nodiscard]] bool blocked(std::string_view key, MessageId id, Concurrency concurrency);

    // For a range that ends at `high`.
    [[nodiscard]] KeyState state(std::string_view key, MessageId high);

  private:
    Transaction& tx_;
    Cursor cursor_;
    MessageId high_;
    std::optional<std::map<std::string, Hold, std::less<>>> holds_;
};

// Of the deferred rows with these keys, arms those that are next, and no others.
void arm(Transaction& tx, GroupId group, const KeySet& keys);

}  // namespace weir::sqlite
