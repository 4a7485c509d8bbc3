// A message's fields as JSON objects. <weir/message.hpp> has the conversions that are public.
#pragma once

#include <weir/message.hpp>

namespace weir {

// The fields that differ from their defaults, as the members of an envelope. to_fields reads them.
[[nodiscard]] Object to_envelope(const MessageFields& fields);

// The stored fields other than the options, as JSON output shows them. One that is unset is null.
[[nodiscard]] Object shown_fields(const MessageFields& fields);

// The opaque fields that are set, which a backend stores as one value. If none is set, this
// allocates nothing.
[[nodiscard]] Object opaque_fields(const MessageFields& fields);

// Sets the opaque fields that `stored` names. A member of the wrong type is skipped.
void read_opaque_fields(const Value& stored, MessageFields& fields);

[[nodiscard]] Object to_object(const Headers& headers);

}  // namespace weir
