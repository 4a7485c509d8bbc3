#pragma once

#include <string>

namespace weir::runner {

// docs/message-fields.md.
[[nodiscard]] std::string message_fields_page();

}  // namespace weir::runner
