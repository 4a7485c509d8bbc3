// The alerts stream, which is also the only record of which alerts are firing.
//
// The last message of each batch lists all that are, so a reader goes back only as far as that.
#pragma once

#include "runtime/alerts/rules.hpp"

namespace weir {

// The stream's last id, or 0 if there is no stream.
[[nodiscard]] MessageId alerts_head(const Context& context, const Client& client);

// Produces a message for each change. `head` is from before the changes were worked out: a second
// runner that finds the same change from the same head, as leadership passes, stores nothing.
void publish_alerts(const Context& context, const Client& client, const AlertChanges& changes,
                    MessageId head, Time now);

}  // namespace weir
