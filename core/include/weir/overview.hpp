// A whole deployment at one moment: what alerts, metrics and the dashboard are made from.
#pragma once

#include <cstddef>
#include <vector>

#include <weir/alerts.hpp>
#include <weir/client.hpp>

namespace weir {

struct StreamOverview {
    StreamInfo info{};
    StreamExtent extent{};
};

struct Overview {
    Time now{};  // by the database's clock
    std::vector<StreamOverview> streams{};
    std::vector<GroupStatus> groups{};
    std::vector<ScheduleInfo> schedules{};
    std::vector<RunnerInfo> runners{};
    OutboxStatus outbox{};
    std::vector<Alert> alerts{};

    // How many live runners consume the group.
    [[nodiscard]] std::size_t runners_of(GroupId group) const;

    // How long its next occurrence has been due. Zero if it isn't, or if it is suspended.
    [[nodiscard]] Duration lateness_of(const ScheduleInfo& schedule) const;
};

// Only reads. The cost doesn't grow with the number of messages stored.
[[nodiscard]] Overview read_overview(const Context& context, const Client& client);

}  // namespace weir
