#pragma once

#include <weir/code.hpp>

namespace weir::sqlite {

[[nodiscard]] const Code& writer_blocked();  // SQL0230
[[nodiscard]] const Code& wal_pinned();      // SQL0231

}  // namespace weir::sqlite
