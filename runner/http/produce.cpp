// POST /api/v1/streams/STREAM/messages.
#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include <weir/codes.hpp>

#include "cli/command_line.hpp"
#include "cli/message_fields.hpp"
#include "http/call.hpp"
#include "input/message_reader.hpp"
#include "model/message/field_table.hpp"
#include "views.hpp"

namespace weir::http {
namespace {

class Body final : public runner::ByteSource {
  public:
    explicit Body(std::string_view bytes) : rest_(bytes) {}

    std::optional<std::string_view> read(Instant /*deadline*/) override {
        return std::exchange(rest_, {});
    }
    [[nodiscard]] std::string name() const override { return "the body"; }

  private:
    std::string_view rest_;
};

// The query's fields, as the members of an envelope.
Object fields_of(const Call& call) {
    Object fields;
    for (const FieldInfo& field : message_fields) {
        const std::string name = runner::parameter_name(field);
        if (field.type == FieldType::headers) {
            fields.push_back({field.name, runner::to_headers(call.all(name))});
        } else if (const auto text = call.text(name)) {
            fields.push_back({field.name, field.type == FieldType::boolean
                                              ? Value(call.flag(name))
                                              : runner::field_value(field, name, *text)});
        }
    }
    if (const auto key = call.request.header("idempotency-key");
        key && !call.text("idempotency_key")) {
        fields.push_back({"idempotency_key", *key});
    }
    return fields;
}

// The query's fields are copied to every message, so they count as much as its payload.
std::size_t bytes_of(const Message& message) {
    const MessageFields& fields = message.fields;
    std::size_t bytes = message.payload.size() + fields.key.size() + fields.routing_key.size() +
                        fields.idempotency_key.size();
    for (const auto& header : fields.headers) {
        bytes += sizeof header + header.first.size() + header.second.size();
    }
    return bytes;
}

Value produce_many(const Call& call, const Object& fields) {
    if (!member(fields, "idempotency_key").is_null()) {
        runner::refuse("one idempotency key would make all but the first message a duplicate",
                       "Use envelope=true, with an idempotency_key in each value.");
    }
    Body body(call.body);
    runner::MessageReader reader(body, {.arrays = runner::Arrays::whole,
                                        .envelopes = call.flag("envelope"),
                                        .fields = fields,
                                        .payload_bytes_max = limits::payload_bytes_max});
    std::vector<Message> messages;
    std::size_t bytes = 0;
    for (Message message; reader.next(message);) {
        bytes += bytes_of(message);
        if (messages.size() == limits::batch_messages_max || bytes > limits::batch_bytes_max) {
            throw Error(
                codes::payload_too_large,
                fmt::format("the batch is over {} messages, or over {} bytes with their fields",
                            limits::batch_messages_max, limits::batch_bytes_max))
                .with_fix("Split it into several requests.");
        }
        messages.push_back(message);
    }
    return runner::views(call.stream().produce(call.context, messages));
}

}  // namespace

Value produce(const Call& call) {
    const Object fields = fields_of(call);
    if (call.flag("many")) {
        return produce_many(call, fields);
    }
    if (!call.flag("envelope")) {
        return runner::view(call.stream().produce(call.context, call.body, to_fields(fields)));
    }
    runner::check_envelope(call.body);
    const Message message = runner::open_envelope(call.body, fields);
    return runner::view(call.stream().produce(call.context, message.payload, message.fields));
}

std::vector<std::string> produce_parameters() {
    std::vector<std::string> names{"many", "envelope"};
    for (const FieldInfo& field : message_fields) {
        names.push_back(runner::parameter_name(field));
    }
    return names;
}

}  // namespace weir::http
