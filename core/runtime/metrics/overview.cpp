#include <algorithm>

#include <weir/overview.hpp>

#include "client/session.hpp"

namespace weir {

std::size_t Overview::runners_of(GroupId group) const {
    return std::ranges::count_if(runners, [&](const RunnerInfo& runner) {
        return std::ranges::find(runner.groups, group) != runner.groups.end();
    });
}

Duration Overview::lateness_of(const ScheduleInfo& schedule) const {
    return schedule.suspended ? Duration() : std::max(now - schedule.next_at, Duration());
}

Overview read_overview(const Context& context, const Client& client) {
    // The clock is read first, so that slow reads make nothing look later than it is.
    Overview overview{.now = client.now(context),
                      .groups = client.groups(context),
                      .schedules = client.schedules(context),
                      .runners = client.runners(context),
                      .outbox = client.outbox(context),
                      .alerts = firing_alerts(context, client)};
    backend::Streams& streams = client.session()->backend(context).streams();
    for (StreamInfo& stream : client.streams(context)) {
        const StreamExtent extent = streams.extent(context, stream.id);
        overview.streams.push_back({std::move(stream), extent});
    }
    return overview;
}

}  // namespace weir
