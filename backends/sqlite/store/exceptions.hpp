#pragma once

#include "store/parts.hpp"

namespace weir::sqlite {

// As Claims::claim_exceptions.
[[nodiscard]] ClaimedExceptions take_exceptions(Transaction& tx, const ExceptionClaim& request);

}  // namespace weir::sqlite
