// When each alert starts and resolves. Nothing here reads a clock or a database.
#pragma once

#include <map>
#include <vector>

#include <weir/overview.hpp>

namespace weir {

struct AlertChanges {
    std::vector<Alert> started{};
    std::vector<Alert> resolved{};
    std::vector<Alert> firing{};  // once these changes are made, by subject

    [[nodiscard]] bool empty() const { return started.empty() && resolved.empty(); }
};

class AlertRules {
  public:
    // Compares what holds now with `overview.alerts`. Remembers only since when each group has had
    // no runner, which the database doesn't know.
    [[nodiscard]] AlertChanges evaluate(const Overview& overview, const AlertsConfig& config);

  private:
    std::map<AlertSubject, Time> first_seen_;
};

}  // namespace weir
