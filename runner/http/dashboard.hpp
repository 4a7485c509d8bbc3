#pragma once

#include "http/exchange.hpp"

namespace weir::http {

// The whole dashboard as one page, which holds no data. Its policy lets a browser run only the
// page's own script and style, and talk only to this server.
[[nodiscard]] Reply dashboard_page();

}  // namespace weir::http
