#include "consumer/state.hpp"

#include <algorithm>

#include "model/token.hpp"

namespace weir::consumer {

State::State(Setup setup, Instant start)
    : Setup(std::move(setup)),
      now(start),
      sizer(tuning.parallelism, tuning.batch_limit),
      stats{.stream = group.stream, .group = group.name},
      range_logger_(logger.new_operation().with("worker", "messages")),
      exceptions_logger_(logger.new_operation().with("worker", "exceptions")),
      random_(seed) {
    configure(group);
}

void State::configure(const GroupInfo& stored) {
    policy = std::make_shared<const Policy>(stored.config, stored.delivery_log_mode, tuning,
                                            stored.config_stamp);
}

bool State::due(Instant time) {
    if (time > now) {
        actions.step_at = std::min(actions.step_at, time);
    }
    return time <= now;
}

void State::hint(Kind kind, Instant time) { hint_at(kind) = std::min(hint_at(kind), time); }

void State::remove(Batch& batch) {
    batch.lost = true;
    batch.unconfirmed.reset();
    spans_affected = spans_affected || batch.handed_out() > 0;
    std::erase_if(batches, [&](const BatchPtr& each) { return each.get() == &batch; });
}

backend::Token State::new_token() { return to_token(random_()); }

double State::jitter() { return std::generate_canonical<double, 53>(random_); }

}  // namespace weir::consumer
