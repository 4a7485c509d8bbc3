#include "model/schedule/rows.hpp"

namespace weir {

ScheduleRows::ScheduleRows(const ScheduleInfo& schedule, const StreamInfo& stream,
                           std::span<const PlannedMessage> messages) {
    const ScheduleSpec& spec = schedule.spec;
    check_message(spec.payload, {}, static_cast<std::size_t>(stream.spec.max_payload_bytes));
    if (spec.timeout || spec.concurrency) {
        options_ = to_json(
            to_object(MessageOptions{.timeout = spec.timeout, .concurrency = spec.concurrency}));
    }
    for (const PlannedMessage& message : messages) {
        rows_.push_back({
            .payload = spec.payload,
            .key = spec.name,
            .routing_key = spec.name,
            .options = options_,
            .rank = message.compacted ? std::optional<std::int64_t>(0) : std::nullopt,
            .schedule = schedule.id,
            .scheduled_at = message.scheduled_at,
        });
    }
}

}  // namespace weir
