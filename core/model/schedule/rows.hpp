#pragma once

#include <span>
#include <string>
#include <vector>

#include <weir/backend/rows.hpp>
#include <weir/streams.hpp>

#include "model/schedule/plan.hpp"

namespace weir {

// A schedule's messages, ready to store. The rows point into this, and into the schedule.
class ScheduleRows {
  public:
    // Throws codes::payload_too_large if the stream doesn't take the schedule's payload.
    ScheduleRows(const ScheduleInfo& schedule, const StreamInfo& stream,
                 std::span<const PlannedMessage> messages);
    ScheduleRows(const ScheduleRows&) = delete;
    ScheduleRows& operator=(const ScheduleRows&) = delete;

    [[nodiscard]] std::span<const backend::NewRow> rows() const { return rows_; }

  private:
    std::string options_;
    std::vector<backend::NewRow> rows_;
};

}  // namespace weir
