#include <algorithm>

#include <fmt/core.h>

#include <weir/client.hpp>
#include <weir/text.hpp>

#include "client/declare.hpp"
#include "client/lookup.hpp"
#include "client/producer/producer.hpp"
#include "model/message/row_batch.hpp"

namespace weir {
namespace {

std::string state_in(const GroupStatus& status, const StoredMessage& message,
                     const GroupHistory& history) {
    if (history.exception) {
        return std::string(to_string(history.exception->state));
    }
    if (history.deliveries.empty() &&
        !status.group.config.filter.admits(message.fields.routing_key,
                                           message.fields.schema_version)) {
        return "filtered";
    }
    if (message.id > status.claimed) {
        return "unclaimed";
    }
    return message.id > status.committed ? "leased" : "done";
}

void refuse_system_name(const std::string& name) {
    if (name.starts_with(system_prefix)) {
        throw Error(codes::invalid_argument,
                    fmt::format("{} is a name for Weir's own streams", quote(name)))
            .with_fix("Choose a name that starts with a letter or a digit.");
    }
}

}  // namespace

Stream::Stream(std::shared_ptr<Session> session, std::string name)
    : session_(std::move(session)), name_(std::move(name)) {}

Produced Stream::produce(std::string_view payload, const MessageFields& fields) const {
    return produce(Context{}, payload, fields);
}

Produced Stream::produce(const Context& context, std::string_view payload,
                         const MessageFields& fields) const {
    const MessageView message{payload, &fields};
    return session_->producer().produce(context, name_, {&message, 1}).front();
}

std::vector<Produced> Stream::produce(const Context& context,
                                      std::span<const Message> messages) const {
    std::vector<MessageView> views;
    views.reserve(messages.size());
    for (const Message& message : messages) {
        views.push_back({message.payload, &message.fields});
    }
    return session_->producer().produce(context, name_, views);
}

StreamInfo Stream::get(const Context& context) const { return session_->stream(context, name_); }

StreamExtent Stream::extent(const Context& context) const {
    const StreamId id = get(context).id;
    return session_->backend(context).streams().extent(context, id);
}

std::vector<StoredMessage> Stream::messages(const Context& context,
                                            const MessageQuery& query) const {
    const StreamInfo stream = get(context);
    const MessageId high =
        query.before ? std::clamp<MessageId>(*query.before, 1, stream.head + 1) - 1 : stream.head;
    const backend::Rows found =
        session_->backend(context).log().browse(context, stream.id,
                                                {.ids = {query.after, high},
                                                 .messages_max = query.limit,
                                                 .newest_first = query.newest_first});
    std::vector<StoredMessage> messages;
    messages.reserve(found.rows.size());
    for (const backend::Row& row : found.rows) {
        messages.push_back(to_message(row));
    }
    return messages;
}

MessageHistory Stream::message(const Context& context, MessageId id) const {
    const StreamId stream = get(context).id;
    const auto message = id > 0 ? message_after(context, *session_, stream, id - 1) : std::nullopt;
    if (!message || message->id != id) {
        throw Error(codes::no_such_message,
                    fmt::format("stream {} has no message {}", quote(name_), id),
                    {{"stream", name_}, {"message_id", id}});
    }
    backend::Backend& backend = session_->backend(context);
    const std::vector<GroupStatus> statuses = backend.groups().list(context, stream);
    const std::vector<DeliveryInfo> deliveries = backend.repair().deliveries(context, stream, id);

    MessageHistory history{.message = *message};
    for (const GroupStatus& status : statuses) {
        GroupHistory& group = history.groups.emplace_back(GroupHistory{.group = status.group.name});
        for (auto& row : backend.repair().list(context, status.group.id, {.ids = {id}}, 0, 1)) {
            group.exception = std::move(row);
        }
        std::ranges::copy_if(deliveries, std::back_inserter(group.deliveries),
                             [&](const DeliveryInfo& d) { return d.group_id == status.group.id; });
        group.state = state_in(status, *message, group);
    }
    return history;
}

StoredMessage Stream::head(const Context& context, std::string_view key) const {
    const StreamId stream = get(context).id;
    if (!key.empty() && is_storable_text(key)) {
        const MessageId id =
            session_->backend(context).log().heads(context, stream, {&key, 1}).at(0);
        const auto message =
            id > 0 ? message_after(context, *session_, stream, id - 1) : std::nullopt;
        if (message && message->id == id) {
            return *message;
        }
    }
    throw Error(codes::no_head,
                fmt::format("key {} has no head in stream {}", quote(key), quote(name_)),
                {{"stream", name_}, {"key", key}});
}

Group Stream::group(std::string name) const { return {session_, name_, std::move(name)}; }

std::vector<GroupStatus> Stream::groups(const Context& context) const {
    const StreamId id = get(context).id;
    return session_->backend(context).groups().list(context, id);
}

GroupInfo Stream::declare(const Context& context, const GroupSpec& spec) const {
    return declare_group(context, *session_, name_, spec);
}

void Stream::rename(const Context& context, const std::string& name, Force force) const {
    check_name("stream", name);
    refuse_system_name(name_);
    refuse_system_name(name);
    const StreamId id = get(context).id;
    if (force == Force::no) {
        std::vector<std::string> obstacles;
        note_live_runners(context, *session_, groups(context), obstacles);
        refuse_if_any(obstacles, "rename stream " + quote(name_));
    }
    session_->backend(context).streams().rename(context, id, name);
    session_->producer().forget();
}

void Stream::destroy(const Context& context, Force force) const {
    const StreamId id = get(context).id;
    backend::Backend& backend = session_->backend(context);
    if (force == Force::no) {
        std::vector<std::string> obstacles;
        if (backend.streams().extent(context, id).first) {
            obstacles.emplace_back("messages");
        }
        const std::vector<GroupStatus> statuses = groups(context);
        for (const GroupStatus& status : statuses) {
            obstacles.push_back("the group " + quote(status.group.name));
        }
        for (const ScheduleInfo& schedule : backend.schedules().list(context)) {
            if (schedule.stream_id == id) {
                obstacles.push_back("the schedule " + quote(schedule.spec.name));
            }
        }
        note_live_runners(context, *session_, statuses, obstacles);
        refuse_if_any(obstacles, "destroy stream " + quote(name_));
    }
    backend.streams().destroy(context, id);
    session_->producer().forget();
}

}  // namespace weir
