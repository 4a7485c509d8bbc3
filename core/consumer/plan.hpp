// Decides, for the messages of a claim, which run and in what order, and finishes the others.
// No function here calls the database.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <weir/log.hpp>

#include "consumer/batch.hpp"

namespace weir::consumer {

// Loads a range. If it comes out `keyed`, it needs order_keys before it opens.
void plan_range(Batch& batch, const backend::ClaimedRange& claimed, backend::Rows rows,
                const Logger& logger);

// Loads claimed exceptions, ready to open.
void plan_exceptions(Batch& batch, backend::ClaimedExceptions claimed, const Logger& logger);

// Each key that a waiting, restricted message has, once.
[[nodiscard]] std::vector<std::string_view> restricted_keys(Batch& batch);

// Defers the messages that can't have their key, and lines up the others behind one another.
// `states` answers for `keys`. Returns whether any was deferred.
bool order_keys(Batch& batch, std::span<const std::string_view> keys,
                std::span<const backend::KeyState> states);

// For a message whose key is busy.
[[nodiscard]] Result deferred(const Item& item);

// For a message that is no longer its key's head.
[[nodiscard]] Result superseded(const Batch& batch, const Item& item);

}  // namespace weir::consumer
