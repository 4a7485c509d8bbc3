// What it takes to shorten the waits that began while the clock was ahead.
#pragma once

#include "store/parts.hpp"

namespace weir::sqlite {

// Each notes a lease that has just been given or renewed.
void note_group_lease(Transaction& tx, const Claim& claim);
void note_named_lease(Transaction& tx, const std::string& name);

// As Upkeep::shorten_waits.
std::size_t shorten_waits(File& file, const Context& context, std::size_t rows_max);

}  // namespace weir::sqlite
