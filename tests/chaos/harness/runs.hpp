// The runs of the handler, put together from its notes.
#pragma once

#include <span>

#include "chaos/harness/evidence.hpp"

namespace weir::chaos {

struct Run {
    std::int32_t process = 0;
    std::int32_t attempt = 0;
    Serial serial = 0;
    Stamp started_at = 0;
    Stamp held_until = 0;  // its last timely note, or 0
    Stamp ended_at = 0;    // or 0
    bool damaged = false;
    bool succeeded = false;

    [[nodiscard]] bool timely() const { return held_until != 0; }
};

// Empty if `all` has nothing for the delivery.
template <typename Row>
std::span<const Row> rows_of(const std::map<Delivery, std::vector<Row>>& all,
                             const Delivery& delivery) {
    const auto found = all.find(delivery);
    return found == all.end() ? std::span<const Row>() : found->second;
}

class Runs {
  public:
    // The evidence must outlive this.
    explicit Runs(const Evidence& evidence);

    // The runs of each delivery are in the order of their starts.
    [[nodiscard]] const std::map<Delivery, std::vector<Run>>& all() const { return runs_; }
    [[nodiscard]] std::span<const Run> of(const Delivery& delivery) const {
        return rows_of(runs_, delivery);
    }

    // Whether the delivery log ends with a success, and the handler did succeed in that attempt.
    [[nodiscard]] bool recorded_success(const Delivery& delivery) const;

    // What the stream `expiring` has held, in id order: the messages that ran, and those still
    // there.
    [[nodiscard]] std::vector<Stored> ever_in_expiring() const;

  private:
    const Evidence& evidence_;
    std::map<Delivery, std::vector<Run>> runs_;
};

}  // namespace weir::chaos
