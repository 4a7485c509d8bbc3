#pragma once

#include <memory>
#include <string>

#include "connection.hpp"

namespace weir::postgres {

// Opens a connection by the end of `context`. Throws Error, which never quotes the URL.
[[nodiscard]] std::unique_ptr<Connection> connect(const Context& context, const std::string& url);

}  // namespace weir::postgres
