// Declaring streams and groups, and telling the operator what a declaration changed.
#pragma once

#include "client/session.hpp"

namespace weir {

StreamInfo declare_stream(const Context& context, Session& session, const StreamSpec& spec);

GroupInfo declare_group(const Context& context, Session& session, const std::string& stream,
                        const GroupSpec& spec);

}  // namespace weir
