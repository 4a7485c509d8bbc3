#include "consumer/claimer.hpp"

#include <algorithm>

#include <weir/text.hpp>

#include "consumer/codes.hpp"
#include "consumer/notices.hpp"
#include "consumer/plan.hpp"
#include "consumer/unanswered.hpp"

namespace weir::consumer {
namespace {

// Beyond one for each worker: those read ahead, and those that wait to be recorded.
constexpr std::size_t spare_batches_max = 8;

// How long messages go on starting with no word of whether the group has been paused.
constexpr Duration pause_check_interval = std::chrono::milliseconds(500);

}  // namespace

Claimer::Claimer(State& state, const Workers& workers)
    : state_(state),
      workers_(workers),
      suspect_turn_(state),
      refresh_at_(state.now + state.tuning.config_refresh_interval) {}

void Claimer::woken(bool by_append) {
    woken_ = by_append;
    state_.hint(Kind::range);
    if (state_.parks) {
        state_.hint(Kind::exceptions);
    }
}

void Claimer::step() {
    for (const BatchPtr& batch : std::vector(state_.batches)) {
        if (batch->phase != Batch::Phase::loading || batch->reading) {
            continue;
        }
        if (state_.stopping || state_.now >= batch->lease_end) {
            state_.remove(*batch);  // it waits to be reclaimed
        } else if (state_.due(batch->retry.not_before())) {
            batch->unplanned ? load_jobs(batch) : read(batch, true);
        }
    }
    if (suspect_refused_until_ && state_.due(*suspect_refused_until_)) {
        suspect_refused_until_.reset();
        suspect_turn_.note_due();
    }
    const bool may_claim_suspect = !suspects_.under_way && !config_outdated_ &&
                                   workers_.any_ready() && state_.due(suspects_.retry.not_before());
    if (suspect_turn_.step(may_claim_suspect && (state_.gate != nullptr || workers_.any_free()))) {
        state_.request(ClaimExceptions{begin_claim(Kind::exceptions, suspects_), true});
    }
    if (state_.stopping) {
        return;
    }
    read_group_if_due();
    if (may_claim(Kind::range, ranges_)) {
        state_.request(ClaimRange{begin_claim(Kind::range, ranges_), std::exchange(woken_, false)});
    }
    if (may_claim(Kind::exceptions, exceptions_)) {
        state_.request(ClaimExceptions{begin_claim(Kind::exceptions, exceptions_)});
    }
}

// A claim that has failed is sent again whether or not there is room, since it may hold a lease.
bool Claimer::may_claim(Kind kind, Line& line) {
    if (line.under_way || config_outdated_) {
        return false;
    }
    if (line.retry.failing()) {
        return state_.due(line.retry.not_before());
    }
    if (!has_room(kind) || state_.throttle.holds_claims() || !state_.due(state_.hint_at(kind))) {
        return false;
    }
    // A suspect's crash would count against whatever was claimed beside it.
    SuspectGate* gate = state_.gate;
    if (gate != nullptr && (kind == Kind::range ? !gate->admits() : gate->closed())) {
        return state_.due(state_.now + SuspectGate::look_interval);
    }
    state_.hint_at(kind) = Instant::max();
    return true;
}

bool Claimer::has_room(Kind kind) const {
    if (!workers_.any_ready() ||
        state_.batches.size() >= state_.tuning.parallelism + spare_batches_max) {
        return false;
    }
    const auto queued =
        static_cast<std::size_t>(std::ranges::count_if(state_.batches, [&](const BatchPtr& batch) {
            return batch->claim.kind == kind &&
                   (batch->phase != Batch::Phase::open || batch->startable() > 0);
        }));
    return queued < (state_.stalled ? 0 : state_.sizer.claims_ahead()) ||
           (queued == 0 && workers_.any_free());
}

ClaimTerms Claimer::begin_claim(Kind kind, Line& line) {
    auto [messages_max, demand] = state_.throttle.demand(kind);
    if (&line == &suspects_) {
        messages_max = demand.starts = 1;
    }
    line.under_way = true;
    line.retry.sent(state_.now);
    if (!line.token) {
        line.token = state_.new_token();
    }
    return {.group = state_.group.id,
            .token = *line.token,
            .unanswered = line.unanswered,
            .messages_max = messages_max,
            .demand = demand,
            .policy = state_.policy,
            .check_config = !config_unreadable_,
            .requested_at = state_.now};
}

// Returns whether the claim was answered.
bool Claimer::end_claim(Kind kind, Line& line, const std::optional<Error>& error) {
    if (!error) {
        line = {};
        return true;
    }
    line.under_way = false;
    if (error->is(codes::reply_lost)) {
        note_unanswered(line.unanswered, *std::exchange(line.token, std::nullopt));
    }
    config_outdated_ = config_outdated_ || error->is(codes::config_changed);
    note_failure(kind, line.retry, *error);
    return false;
}

void Claimer::note_failure(Kind kind, Retry& retry, const Error& error) {
    const Duration pause = state_.tuning.poll_interval;
    if (!error.transient()) {
        retry.wait_until(state_.now + pause);
    } else if (!retry.failed(state_.now, state_.jitter(), pause)) {
        return;
    }
    if (!state_.stopping) {
        state_.log(kind).event(
            error.transient() ? codes::claim_failed : codes::claim_refused,
            {state_.group.name, state_.group.stream_id,
             kind == Kind::range ? "messages" : "exceptions", pause, error.to_value()});
    }
}

BatchPtr Claimer::add_batch(const ClaimTerms& terms, Batch::Claimed claimed) {
    claimed.token = terms.token;
    claimed.requested_at = terms.requested_at;
    claimed.answered_at = state_.now;
    // Nothing of a paused group can be claimed, but for what an earlier try had taken.
    if (terms.unanswered.empty()) {
        state_.paused = false;
        state_.pause_checked_at = std::max(state_.pause_checked_at, terms.requested_at);
    }
    return state_.batches.emplace_back(std::make_shared<Batch>(std::move(claimed), terms.policy));
}

void Claimer::answered(ClaimRange& call, const std::optional<Error>& error) {
    if (!end_claim(Kind::range, ranges_, error) || !call.answer) {
        return;
    }
    backend::ClaimedRange& range = *call.answer;
    const auto ids = static_cast<std::size_t>(range.ids.high - range.ids.low);
    const bool gate_closed = state_.throttle.granted(Kind::range, range.grant, ids > 0);
    if (range.grant.queues) {
        state_.hint(Kind::exceptions);
    }
    if (ids == 0) {
        return;
    }
    const std::size_t size =
        std::min(range.pending ? range.pending->size() : ids, call.terms.messages_max);
    const BatchPtr batch = add_batch(call.terms, {.kind = Kind::range,
                                                  .ids = range.ids,
                                                  .database_now = range.now,
                                                  .reclaims = range.reclaims,
                                                  .reclaimed = range.reclaimed,
                                                  .pending = std::move(range.pending),
                                                  .size = size,
                                                  .has_jobs = range.has_jobs,
                                                  .grant = range.grant,
                                                  .trial = range.trial});
    if (range.reclaimed) {
        ++state_.stats.counts.reclaimed;
        log_of_batch(state_, *batch, codes::lease_reclaimed,
                     {range.ids.low, range.ids.high, range.reclaims});
    }
    // After a short range there is probably nothing, and the read shouldn't wait for the proof.
    // Where wake-ups are arriving, the next append brings its own.
    const bool full = !gate_closed && ids >= std::min(call.terms.messages_max, range.grant.starts);
    const bool claim_afterwards = !full && !gate_closed && !(range.at_head && call.after_wake_up);
    if (full || (claim_afterwards && range.messages)) {
        state_.hint(Kind::range);
    }
    if (!range.messages) {
        read(batch, claim_afterwards);
        return;
    }
    drop_filtered(*range.messages, batch->policy->config().filter);
    take_up(batch, {.messages = std::move(*range.messages)});
}

void Claimer::read(const BatchPtr& batch, bool claim_afterwards) {
    batch->reading = true;
    batch->retry.sent(state_.now);
    state_.request(ReadRange{batch, state_.group.stream_id, claim_afterwards});
}

void Claimer::answered(ReadRange& call, const std::optional<Error>& error) {
    Batch& batch = *call.batch;
    batch.reading = false;
    if (error) {
        note_failure(Kind::range, batch.retry, *error);
        return;
    }
    batch.retry = {};
    take_up(call.batch, {.messages = std::move(call.answer)});
    if (call.claim_afterwards) {
        state_.hint(Kind::range);
    }
}

// Plans a batch whose messages are at hand, once its jobs are too. A range has only `messages`.
void Claimer::take_up(const BatchPtr& batch, backend::ClaimedExceptions claimed) {
    if (batch->claim.has_jobs) {
        batch->unplanned = std::move(claimed);
        load_jobs(batch);
    } else {
        plan(*batch, std::move(claimed), {});
    }
}

void Claimer::load_jobs(const BatchPtr& batch) {
    batch->reading = true;
    batch->retry.sent(state_.now);
    state_.request(
        LoadJobs{batch, state_.group.id, ids_to_run(*batch, batch->unplanned->messages)});
}

void Claimer::answered(LoadJobs& call, const std::optional<Error>& error) {
    Batch& batch = *call.batch;
    batch.reading = false;
    if (error) {
        note_failure(batch.claim.kind, batch.retry, *error);
        return;
    }
    batch.retry = {};
    plan(batch, *std::exchange(batch.unplanned, std::nullopt), std::move(call.answer));
}

void Claimer::plan(Batch& batch, backend::ClaimedExceptions claimed, backend::LoadedJobs jobs) {
    if (batch.claim.kind == Kind::exceptions) {
        plan_exceptions(batch, std::move(claimed), state_.jitter(), state_.log(Kind::exceptions),
                        std::move(jobs));
        open_batch(batch, state_.sizer);
        state_.throttle.opened(batch);
        return;
    }
    plan_range(batch, std::move(claimed.messages), state_.log(Kind::range), std::move(jobs));
    state_.stats.counts.claimed += batch.items().size();
    if (batch.keyed) {
        batch.phase = Batch::Phase::reserving;
    } else {
        open_batch(batch, state_.sizer);
    }
    state_.throttle.opened(batch);
}

void Claimer::answered(ClaimExceptions& call, const std::optional<Error>& error) {
    if (!end_claim(Kind::exceptions, call.suspects ? suspects_ : exceptions_, error)) {
        if (call.suspects) {
            suspect_turn_.claimed(nullptr, true);
        }
        return;
    }
    backend::ClaimedExceptions& claimed = call.answer;
    const bool suspects_due = claimed.suspects_due;
    if (claimed.next_due) {
        state_.hint(Kind::exceptions, state_.now + *claimed.next_due);
    }
    const backend::Grant grant = claimed.grant;
    const bool gate_closed =
        state_.throttle.granted(Kind::exceptions, grant, !claimed.rows.empty() || call.suspects);
    BatchPtr batch;
    if (!claimed.rows.empty()) {
        state_.hint(Kind::exceptions, gate_closed ? Instant::max() : state_.now);
        state_.stats.counts.claimed += claimed.rows.size();
        const std::vector<backend::Row>& rows = claimed.messages.rows;
        batch = add_batch(call.terms, {.kind = Kind::exceptions,
                                       .ids = {rows.front().id - 1, rows.back().id},
                                       .database_now = claimed.now,
                                       .size = rows.size(),
                                       .has_jobs = claimed.has_jobs,
                                       .grant = grant});
        batch->suspect = call.suspects;
        take_up(batch, std::move(claimed));
    } else if (claimed.next_due == Duration::zero()) {
        // The claim was spent on deferring rows, and more may be due behind those.
        state_.sizer.observe_claim(Kind::exceptions, call.terms.messages_max, 0);
    }
    if (call.suspects) {
        note_suspect_claim(batch, grant, suspects_due);
    } else if (suspects_due) {
        suspect_turn_.note_due();
    }
}

// A suspect that the gate has refused asks again just before the other claims do.
void Claimer::note_suspect_claim(const BatchPtr& batch, const backend::Grant& grant,
                                 bool more_are_due) {
    suspect_turn_.claimed(batch, more_are_due);
    if (!batch && grant.wait) {
        suspect_refused_until_ = state_.now + *grant.wait;
    }
}

void Claimer::read_group_if_due() {
    if (reading_group_) {
        return;
    }
    // A call with several messages may go on starting them for long.
    const bool more_will_start =
        !state_.paused && std::ranges::any_of(state_.batches, [&](const BatchPtr& batch) {
            return batch->waiting() > 0 || batch->handed_out() > 1;
        });
    if (config_outdated_ || state_.due(refresh_at_) ||
        (more_will_start && state_.due(state_.pause_checked_at + pause_check_interval))) {
        reading_group_ = true;
        state_.request(ReadGroup{state_.group.id});
    }
}

void Claimer::answered(ReadGroup& call, const std::optional<Error>& error) {
    reading_group_ = config_outdated_ = false;
    refresh_at_ = state_.now + state_.tuning.config_refresh_interval;
    state_.pause_checked_at = state_.now;
    if (call.answer) {
        config_unreadable_ = false;
        state_.configure(*call.answer);
        state_.paused = call.answer->paused;
        state_.spans_affected = state_.spans_affected || state_.paused;
        return;
    }
    const Error cause = error.value_or(Error(
        codes::no_such_group, "the group " + quote(state_.group.name) + " has been destroyed"));
    config_unreadable_ = config_unreadable_ || cause.is(codes::payload_not_json);
    if (!state_.stopping) {
        state_.logger.with("worker", "config")
            .event(codes::refresh_failed,
                   {state_.group.name, state_.group.stream_id, "config", cause.to_value()});
    }
}

}  // namespace weir::consumer
