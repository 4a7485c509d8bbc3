#pragma once

#include "store/parts.hpp"

namespace weir::sqlite {

// As Upkeep::expire.
Expired expire_messages(File& file, const Context& context, const Expiry& expiry);

}  // namespace weir::sqlite
