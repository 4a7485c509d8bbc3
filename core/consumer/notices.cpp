#include "consumer/notices.hpp"

#include "consumer/codes.hpp"

namespace weir::consumer {
namespace {

void log_stale_range(const State& state, const Batch& batch, const Span::Notice& notice) {
    const LeaseBudget& budget = batch.policy->budget();
    const Duration left = std::chrono::floor<std::chrono::milliseconds>(
        std::max(between(notice.at, batch.lease_end), Duration()));
    state.log(Kind::range)
        .event(codes::range_stale,
               {state.group.name, state.group.stream_id, batch.ids.low, batch.ids.high,
                notice.item->row->id, left, notice.item->options->timeout, budget.timeout_grace,
                budget.record_margin});
}

// Each line is the only notice of its ids, so none is suppressed.
void log_filtered(const State& state, const Batch& batch, const Record& record) {
    constexpr std::size_t ids_per_line = 100;
    std::vector<Array> lines;
    for (const auto& [id, result] : record.dead()) {
        if (result->event == DeliveryEvent::filtered) {
            if (lines.empty() || lines.back().size() == ids_per_line) {
                lines.emplace_back();
            }
            lines.back().emplace_back(id);
        }
    }
    for (const Array& ids : lines) {
        state.log(batch.claim.kind)
            .new_instance()
            .event(codes::filtered_out,
                   {state.group.id, state.group.stream_id, ids.size(), Value(ids)});
    }
}

}  // namespace

void take_notice(State& state, Batch& batch, const Span::Notice& notice) {
    const Item& item = *notice.item;
    const auto log = [&](const Code& code, Array values) {
        values.insert(values.begin(), {state.group.name, state.group.stream_id, item.row->id,
                                       item.standing.attempts + 1});
        state.log(batch.claim.kind).event(code, std::move(values));
    };
    switch (notice.kind) {
        using enum Span::Notice::Kind;
        case slow:
            log(codes::slow_dispatch, {notice.took, state.tuning.slow_dispatch_threshold});
            break;
        case timed_out:
        case abandoned:
            log(codes::handler_timed_out, {item.options->timeout, notice.kind == abandoned});
            break;
        case crashed:
            log(codes::handler_crashed, {notice.cause});
            break;
        case cut_short:
            log(codes::shutdown_timed_out, {});
            break;
        case stale:
            if (!std::exchange(batch.stale, true) && batch.claim.kind == Kind::range) {
                log_stale_range(state, batch, notice);
            }
            break;
    }
}

void log_record(const State& state, const Batch& batch, const Record& record) {
    const bool range = batch.claim.kind == Kind::range;
    if (batch.quarantined) {
        log_of_batch(state, batch, codes::range_quarantined,
                     {batch.claim.ids.low, batch.claim.ids.high, batch.claim.reclaims});
    }
    if (range && !record.dead().empty()) {
        log_of_batch(state, batch, codes::messages_dead, {record.dead().size()});
    }
    std::size_t killed = 0;
    for (const auto& [id, result] : record.dead()) {
        if (range) {
            log_of_batch(state, batch, codes::message_dead, {id});
        } else if (result->event == DeliveryEvent::killed) {
            ++killed;
        } else {
            log_of_batch(state, batch, codes::exception_dead, {id, result->standing.attempts});
        }
    }
    if (killed > 0) {
        log_of_batch(state, batch, codes::kill_backstop, {killed});
    }
    log_filtered(state, batch, record);
}

void log_of_batch(const State& state, const Batch& batch, const Code& code, Array values) {
    values.insert(values.begin(), {state.group.id, state.group.stream_id});
    state.log(batch.claim.kind).event(code, std::move(values));
}

}  // namespace weir::consumer
