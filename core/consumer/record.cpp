#include "consumer/record.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace weir::consumer {

Record::Record(Batch& batch, GroupId group, bool extend, Instant now) : batch_(batch) {
    // Backwards, so that a message seen as finished implies the same of those that it followed.
    const std::span<Item> items = batch.items();
    recorded_.reserve(batch.held);
    for (auto item = items.rbegin(); item != items.rend(); ++item) {
        if (item->recorded) {
            continue;
        }
        const Item::State state = item->state.load(std::memory_order_acquire);
        if (state == Item::State::waiting || state == Item::State::running) {
            kept_.push_back(item->row->id);
        } else {
            recorded_.push_back(&*item);
        }
    }
    std::ranges::reverse(kept_);
    std::ranges::reverse(recorded_);

    for (const Item* item : recorded_) {
        if (item->state == Item::State::finished) {
            add_finished(*item, now);
            continue;
        }
        returned_.push_back(item->row->id);
        if (batch.claim.kind == Kind::exceptions) {
            add_row(*item, {.state = ExceptionState::ready, .standing = item->standing}, {}, now);
        }
    }
    results_ = {.group = group,
                .token = batch.token,
                .next_token = random_token(),
                .extend = extend ? std::optional(batch.policy->budget().lease()) : std::nullopt,
                .unfinished = unfinished_,
                .deliveries = deliveries_,
                .emits = emits_};
}

void Record::add_finished(const Item& item, Instant now) {
    const Result success{.event = DeliveryEvent::success,
                         .standing = {.attempts = item.standing.attempts + 1}};
    const Result& result = item.finish ? item.finish->result : success;
    if (result.event && batch_.policy->logs(*result.event, item.row->schedule != ScheduleId{})) {
        deliveries_.push_back(
            {item.row->id, result.standing.attempts, *result.event, result.error});
    }

    if (!result.state) {
        ++(result.event == DeliveryEvent::success ? counts_.success : counts_.superseded);
        if (batch_.claim.kind == Kind::exceptions) {
            done_.push_back(item.row->id);
        }
    } else {
        // The wait began when the run ended.
        add_row(item, result, std::max(between(now, item.finish->at + result.delay), Duration()),
                now);
        if (result.state == ExceptionState::dead) {
            ++counts_.dead;
            dead_.push_back(&item);
        } else {
            ++(result.state == ExceptionState::ready ? counts_.ready : counts_.deferred);
        }
    }

    if (item.finish) {
        for (const auto& [stream, message] : item.finish->emits) {
            emitted_rows_.add(message.payload, message.fields,
                              batch_.database_time(item.finish->at));
            emits_.push_back({stream, emitted_rows_.rows().back()});
        }
    }
}

void Record::add_row(const Item& item, const Result& result, Duration delay, Instant now) {
    unfinished_.push_back({.id = item.row->id,
                           .state = *result.state,
                           .attempts = result.standing.attempts,
                           .failures = result.standing.failures,
                           .suspect = result.standing.suspect,
                           .concurrency = item.concurrency,
                           .key = item.row->key,
                           .error = result.error,
                           .delay = delay,
                           .not_before = result.not_before});
    if (result.state != ExceptionState::dead) {
        const Duration due =
            result.not_before ? *result.not_before - batch_.database_time(now) : delay;
        first_due_ = std::min<Duration>(first_due_.value_or(limits::duration_max), due);
    }
}

backend::Recorded Record::send(const Context& context, backend::Claims& claims) const {
    if (batch_.claim.kind == Kind::range) {
        return claims.record_range(context, results_, {.kept = kept_, .returned = returned_});
    }
    return claims.record_exceptions(context, results_, {.held = batch_.held, .finished = done_});
}

void Record::commit(Instant sent_at) {
    for (Item* item : recorded_) {
        item->recorded = true;
    }
    batch_.token = results_.next_token;
    batch_.held = kept_.size();
    batch_.recorded_at = sent_at;
    if (results_.extend) {
        batch_.lease_end = sent_at + *results_.extend;
    }
    if (!kept_.empty()) {
        batch_.set_ids(
            {kept_.front() - 1, hands_back() ? returned_.front() - 1 : batch_.ids().high});
    }
}

}  // namespace weir::consumer
