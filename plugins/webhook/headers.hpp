// A request's header lines. Nothing in a message can end a line, or name a header outside weir-*.
#pragma once

#include <string>
#include <vector>

#include <weir/handler.hpp>

#include "signer.hpp"

namespace weir::webhook {

// The lines for the `headers` setting. Throws for a bad name or value, without showing the value.
[[nodiscard]] std::vector<std::string> fixed_headers(const handler::Pairs& configured);

// Adds the Standard Webhooks headers, and the message's fields.
void add_message_headers(std::vector<std::string>& lines, const handler::Host& host,
                         const handler::Message& message, const Signer& signer);

}  // namespace weir::webhook
