#include <array>

#include <fmt/core.h>

#include <weir/client.hpp>
#include <weir/text.hpp>

#include "client/producer/producer.hpp"
#include "client/scheduler/stored.hpp"
#include "client/session.hpp"
#include "model/schedule/outcome.hpp"
#include "model/schedule/rows.hpp"

namespace weir {
namespace {

Error absent(const std::string& name) {
    return {codes::no_such_schedule,
            fmt::format("there is no schedule {}", quote(name)),
            {{"schedule", name}}};
}

StreamInfo target_of(const Context& context, Session& session, const ScheduleInfo& schedule) {
    auto stream = session.backend(context).streams().find(context, schedule.stream_id);
    if (!stream) {
        throw absent(schedule.spec.name);  // it was destroyed with its stream
    }
    return std::move(*stream);
}

// The groups whose current bindings match a schedule's name, by name.
struct Audience {
    std::vector<GroupInfo> groups{};
    std::vector<GroupId> ids{};
};

Audience audience_of(const Context& context, Session& session, const ScheduleInfo& schedule) {
    warn_if_unlogged(session.logger(), schedule.spec, target_of(context, session, schedule));
    Audience audience;
    for (GroupStatus& status :
         session.backend(context).groups().list(context, schedule.stream_id)) {
        if (status.group.config.filter.binds(schedule.spec.name)) {
            audience.ids.push_back(status.group.id);
            audience.groups.push_back(std::move(status.group));
        }
    }
    return audience;
}

}  // namespace

Scheduler::Scheduler(std::shared_ptr<Session> session, std::string name)
    : session_(std::move(session)), name_(std::move(name)) {}

ScheduleInfo Scheduler::get(const Context& context) const {
    check_name("schedule", name_);
    auto schedule = session_->backend(context).schedules().find(context, name_);
    if (!schedule) {
        throw absent(name_);
    }
    return std::move(*schedule);
}

std::vector<ScheduleConsumerGroupSummary> Scheduler::status(const Context& context) const {
    const ScheduleInfo schedule = get(context);
    const Audience audience = audience_of(context, *session_, schedule);
    if (audience.ids.empty()) {
        return {};
    }
    return summarize(audience.groups, session_->backend(context).schedules().tally(
                                          context, schedule.id, schedule.stream_id, audience.ids));
}

std::vector<ScheduleMessageStatus> Scheduler::messages(const Context& context,
                                                       std::int64_t limit) const {
    if (limit < 1) {
        throw Error(codes::invalid_argument, fmt::format("the limit is {}", limit),
                    {{"limit", limit}})
            .with_fix("Give a limit of 1 or more.");
    }
    const ScheduleInfo schedule = get(context);
    const Audience audience = audience_of(context, *session_, schedule);
    if (audience.ids.empty()) {
        return {};
    }
    return tabulate(audience.groups, session_->backend(context).schedules().occurrences(
                                         context, schedule.id, schedule.stream_id, audience.ids,
                                         static_cast<std::size_t>(limit)));
}

MessageId Scheduler::run(const Context& context) const {
    const ScheduleInfo schedule = get(context);
    const StreamInfo stream = target_of(context, *session_, schedule);
    const std::array message{
        PlannedMessage{.scheduled_at = session_->backend(context).database().now(context)}};
    const ScheduleRows rows(schedule, stream, message);
    return session_->producer().append(context, stream.id, rows.rows()).at(0).message_id;
}

void Scheduler::suspend(const Context& context) const {
    for (ScheduleInfo schedule = get(context); !schedule.suspended; schedule = get(context)) {
        schedule.suspended = true;
        if (session_->backend(context).schedules().put(context, schedule)) {
            return;
        }
    }
}

void Scheduler::unsuspend(const Context& context) const {
    for (ScheduleInfo schedule = get(context); schedule.suspended; schedule = get(context)) {
        backend::Backend& backend = session_->backend(context);
        schedule.suspended = false;
        schedule.next_at = resume_at(schedule, backend.database().now(context));
        if (backend.schedules().put(context, schedule)) {
            return;
        }
    }
}

void Scheduler::destroy(const Context& context) const {
    const ScheduleId id = get(context).id;
    if (!session_->backend(context).schedules().destroy(context, id)) {
        throw absent(name_);
    }
}

}  // namespace weir
