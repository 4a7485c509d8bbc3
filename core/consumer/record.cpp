#include "consumer/record.hpp"

#include <algorithm>

#include "model/token.hpp"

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
    leave_what_does_not_fit();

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

// What is left stays under the lease for the next record, and so does all that is handed back,
// since that must be above all that is kept.
void Record::leave_what_does_not_fit() {
    if (batch_.unrecorded_bytes <= limits::record_bytes_max) {
        return;
    }
    std::size_t bytes = 0;
    const auto first_left = std::ranges::find_if(recorded_, [&](const Item* item) {
        const std::size_t before =
            std::exchange(bytes, bytes + (item->finish ? item->finish->bytes() : 0));
        return before > 0 && bytes > limits::record_bytes_max;
    });
    if (first_left == recorded_.end()) {
        return;
    }
    partial_ = true;
    const MessageId first_left_id = (*first_left)->row->id;
    std::erase_if(recorded_, [&](const Item* item) {
        const bool left = item->row->id >= first_left_id || item->state == Item::State::returned;
        if (left) {
            kept_.push_back(item->row->id);
        }
        return left;
    });
    std::ranges::sort(kept_);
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
        if (item->finish) {
            batch_.unrecorded_bytes -= item->finish->bytes();
            item->finish->emits = std::vector<Emitted>();
        }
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
