#include "runtime/alerts/journal.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "client/session.hpp"

namespace weir {
namespace {

// A longer list might not fit in a payload. Readers then go back to an earlier one.
constexpr std::size_t listed_max = 500;

Value name_or_null(const std::string& name) { return name.empty() ? Value() : Value(name); }

// Nothing for a message that isn't an alert, such as a test page that an operator produced.
std::optional<Alert> to_alert(const Value& object) {
    const auto kind = from_string<AlertKind>(to_text(object["alert"]));
    const auto started_at = parse_time(to_text(object["started_at"]));
    if (!kind || !started_at) {
        return std::nullopt;
    }
    return Alert{.subject = {.kind = *kind,
                             .stream = to_text(object["stream"]),
                             .group = to_text(object["group"]),
                             .schedule = to_text(object["schedule"])},
                 .summary = to_text(object["summary"]),
                 .started_at = *started_at};
}

// The payloads back to the newest that lists the firing alerts, the newest first.
std::vector<Value> recent_payloads(const Context& context, const Client& client) {
    std::vector<Value> payloads;
    const Stream stream = client.stream(std::string(alerts_stream));
    for (MessageQuery query{.limit = 1, .newest_first = true};; query.limit = 100) {
        const std::vector<StoredMessage> page = stream.messages(context, query);
        if (page.empty()) {
            return payloads;
        }
        for (const StoredMessage& message : page) {
            if (find_json_fault(message.payload)) {
                continue;  // Weir didn't write it, so it is no alert
            }
            payloads.push_back(parse_json(message.payload));
            if (payloads.back()["firing"].get_if<Array>() != nullptr) {
                return payloads;
            }
        }
        query.before = page.back().id;
    }
}

std::string key_of(const AlertSubject& subject) {
    std::string key(to_string(subject.kind));
    for (const std::string& name : {subject.stream, subject.group, subject.schedule}) {
        key += name.empty() ? "" : "/" + name;
    }
    return key;
}

std::optional<StreamInfo> find_stream(const Context& context, const Client& client) {
    return client.session()->backend(context).streams().find(context, std::string(alerts_stream));
}

}  // namespace

Object to_object(const Alert& alert) {
    const AlertSubject& subject = alert.subject;
    return {{"alert", to_string(subject.kind)},
            {"code", code_of(subject.kind).id},
            {"stream", name_or_null(subject.stream)},
            {"group", name_or_null(subject.group)},
            {"schedule", name_or_null(subject.schedule)},
            {"summary", alert.summary},
            {"started_at", alert.started_at}};
}

std::vector<Alert> firing_alerts(const Context& context, const Client& client) {
    if (alerts_head(context, client) == 0) {
        return {};
    }
    std::map<AlertSubject, Alert> firing;
    const auto apply = [&](const Value& object) {
        if (const auto alert = to_alert(object); alert && to_text(object["state"]) == "resolved") {
            firing.erase(alert->subject);
        } else if (alert) {
            firing[alert->subject] = *alert;
        }
    };
    const std::vector<Value> payloads = recent_payloads(context, client);
    for (auto payload = payloads.rbegin(); payload != payloads.rend(); ++payload) {
        if (const auto* listed = (*payload)["firing"].get_if<Array>()) {
            std::ranges::for_each(*listed, apply);
        } else {
            apply(*payload);
        }
    }
    std::vector<Alert> alerts;
    alerts.reserve(firing.size());
    for (auto& [subject, alert] : firing) {
        alerts.push_back(std::move(alert));
    }
    return alerts;
}

MessageId alerts_head(const Context& context, const Client& client) {
    const auto stream = find_stream(context, client);
    return stream ? stream->head : 0;
}

void publish_alerts(const Context& context, const Client& client, const AlertChanges& changes,
                    MessageId head, Time now) {
    std::vector<Message> messages;
    const auto add = [&](const Alert& alert, std::string_view state, Value resolved_at) {
        Object payload = to_object(alert);
        payload.insert(payload.begin(), {"state", state});
        payload.push_back({"resolved_at", std::move(resolved_at)});
        const bool is_last =
            messages.size() + 1 == changes.started.size() + changes.resolved.size();
        if (is_last && changes.firing.size() <= listed_max) {
            Array firing;
            for (const Alert& other : changes.firing) {
                firing.emplace_back(to_object(other));
            }
            payload.push_back({"firing", std::move(firing)});
        }
        const std::string key = key_of(alert.subject);
        messages.push_back(
            {to_json(payload),
             {.key = key,
              .routing_key = fmt::format("{}.{}", to_string(alert.subject.kind), state),
              .idempotency_key = fmt::format("{}:{}:{}", head, key, state)}});
    };
    for (const Alert& alert : changes.resolved) {
        add(alert, "resolved", now);
    }
    for (const Alert& alert : changes.started) {
        add(alert, "started", {});
    }
    if (!find_stream(context, client)) {
        client.declare(context, StreamSpec{.name = std::string(alerts_stream)});
    }
    client.stream(std::string(alerts_stream)).produce(context, messages);
}

}  // namespace weir
