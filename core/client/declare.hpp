// Declaring streams and groups, and telling the operator what a declaration changed.
#pragma once

#include "client/session.hpp"

namespace weir {

// Logs that a declaration was ignored for its revision. `kind` is "stream" or the like.
void log_outdated(const Logger& logger, std::string_view kind, const std::string& name,
                  std::int64_t revision, std::int64_t stored_revision);

StreamInfo declare_stream(const Context& context, Session& session, const StreamSpec& spec);

GroupInfo declare_group(const Context& context, Session& session, const std::string& stream,
                        const GroupSpec& spec);

}  // namespace weir
