#include "consumer/pull/taker.hpp"

#include <algorithm>

#include "consumer/codes.hpp"
#include "consumer/notices.hpp"
#include "consumer/plan.hpp"
#include "consumer/unanswered.hpp"
#include "model/token.hpp"

namespace weir::consumer {
namespace {

constexpr std::size_t claim_ids_max = 10'000;

BatchPtr new_batch(const Taker::Order& order, const backend::Claim& claim, Batch::Claimed claimed) {
    claimed.token = claim.token;
    claimed.requested_at = claimed.answered_at = steady_now();
    return std::make_shared<Batch>(std::move(claimed), order.group->policy);
}

backend::LoadedJobs jobs_of(const Taker::Order& order, const Batch& batch,
                            const backend::Rows& rows) {
    return batch.claim.has_jobs
               ? order.backend.jobs().load(order.context, order.group->info.id,
                                           ids_to_run(batch, rows), limits::range_bytes_max)
               : backend::LoadedJobs();
}

// An engine runs a key's line of messages one after another. A worker runs all that it is given
// side by side, so only the first of a line may go.
void defer_followers(Batch& batch) {
    for (Item& item : batch.items()) {
        if (item.restricted() && item.leader != nullptr && item.state == Item::State::waiting) {
            batch.finish(item, deferred(item));
        }
    }
}

void note_grant(const PulledGroup& group, const backend::Grant& grant, Taker::Taken& taken) {
    log_tripped(group.logger, group.info, group.policy->config().flow, grant);
    taken.refused = grant.starts == 0 && grant.wait;
    if (grant.wait) {
        taken.wait = std::min(*grant.wait, taken.wait.value_or(*grant.wait));
    }
}

}  // namespace

void hand_back(const Context& context, backend::Claims& claims, const PulledLease& lease) {
    for (Item* item : lease.items) {
        lease.batch->put_back(*item);
    }
    lease.batch->hand_back();
    const Record record(*lease.batch, lease.group->info.id, random_token(), steady_now());
    std::ignore = record.send(context, claims, std::nullopt);
}

Taker::Taken Taker::take(const Order& order) {
    const bool tried_before = token_.has_value();
    token_ = token_.value_or(random_token());
    const backend::Claim claim{
        .group = order.group->info.id,
        .token = *token_,
        .messages_max = std::min(order.messages_max * stretch_, claim_ids_max),
        .lease = order.lease,
        .unanswered = unanswered_,
        .config_stamp = order.group->policy->config_stamp(),
        .demand = {.starts = order.messages_max, .claimant = order.claimant}};
    Taken taken;
    try {
        const BatchPtr batch = takes_ == Takes::ranges ? claim_range(order, claim, taken)
                                                       : claim_exceptions(order, claim, taken);
        if (batch) {
            hand_out(order, batch, tried_before, taken);
        }
    } catch (const Error& error) {
        if (error.is(codes::reply_lost)) {
            note_unanswered(unanswered_, *std::exchange(token_, std::nullopt));
            if (next_token_) {
                note_unanswered(unanswered_, *next_token_);
            }
        }
        next_token_.reset();
        throw;
    }
    token_ = next_token_ = std::nullopt;
    unanswered_.clear();
    return taken;
}

BatchPtr Taker::claim_range(const Order& order, const backend::Claim& claim, Taken& taken) {
    const PulledGroup& group = *order.group;
    std::optional<backend::ClaimedRange> range =
        order.backend.claims().claim_range(order.context, claim);
    if (!range) {
        return nullptr;
    }
    note_grant(group, range->grant, taken);
    taken.queues = range->grant.queues;
    if (range->ids.low == range->ids.high) {
        return nullptr;
    }
    taken.more = !range->at_head && !range->grant.wait;
    const std::size_t size = range->pending
                                 ? range->pending->size()
                                 : static_cast<std::size_t>(range->ids.high - range->ids.low);
    BatchPtr batch = new_batch(order, claim,
                               {.kind = Kind::range,
                                .ids = range->ids,
                                .database_now = range->now,
                                .reclaims = range->reclaims,
                                .reclaimed = range->reclaimed,
                                .pending = std::move(range->pending),
                                .size = size,
                                .has_jobs = range->has_jobs,
                                .grant = range->grant,
                                .trial = range->trial});
    if (range->reclaimed) {
        ++taken.counts.reclaimed;
        group.logger.event(codes::lease_reclaimed,
                           {group.info.id, group.info.stream_id, range->ids.low, range->ids.high,
                            range->reclaims});
    }
    const Filter& filter = group.policy->config().filter;
    if (range->messages) {
        drop_filtered(*range->messages, filter);
    } else {
        range->messages =
            order.backend.log().read(order.context, group.info.stream_id, range->ids, filter);
    }
    backend::LoadedJobs jobs = jobs_of(order, *batch, *range->messages);
    taken.more = taken.more || jobs.cut_at;
    plan_range(*batch, *std::move(range->messages), group.logger, std::move(jobs));
    if (batch->keyed) {
        const std::vector<std::string_view> keys = restricted_keys(*batch);
        const auto states =
            order.backend.claims().reserve_keys(order.context, claim.group, claim.token, keys);
        if (!states) {
            taken.more = true;  // the lease has passed to another
            return nullptr;
        }
        order_keys(*batch, keys, *states);
    }
    return batch;
}

BatchPtr Taker::claim_exceptions(const Order& order, const backend::Claim& claim, Taken& taken) {
    const PulledGroup& group = *order.group;
    backend::ClaimedExceptions claimed = order.backend.claims().claim_exceptions(
        order.context, {.claim = claim,
                        .suspects = takes_ == Takes::suspects,
                        .log_deferrals = group.policy->logs(DeliveryEvent::deferred),
                        .followers = false});
    taken.suspects_due = claimed.suspects_due;
    taken.wait = claimed.grant.starts != backend::unlimited ? claimed.next_due : std::nullopt;
    note_grant(group, claimed.grant, taken);
    // A fair group's claim is costly, and its `next_due` tells whether a tenant still has a turn.
    const std::size_t rows_for_more = claimed.grant.queues ? order.messages_max : 1;
    taken.more = (claimed.rows.size() >= rows_for_more && !claimed.grant.wait) ||
                 claimed.next_due == Duration::zero();
    if (claimed.rows.empty()) {
        // With `more`, the claim was spent on deferring rows.
        stretch_ = taken.more && takes_ != Takes::suspects ? 4 * claim.messages_max : 1;
        return nullptr;
    }
    const std::vector<backend::Row>& rows = claimed.messages.rows;
    BatchPtr batch = new_batch(order, claim,
                               {.kind = Kind::exceptions,
                                .ids = {rows.front().id - 1, rows.back().id},
                                .database_now = claimed.now,
                                .size = rows.size(),
                                .has_jobs = claimed.has_jobs,
                                .grant = claimed.grant});
    batch->suspect = takes_ == Takes::suspects;
    backend::LoadedJobs jobs = jobs_of(order, *batch, claimed.messages);
    plan_exceptions(*batch, std::move(claimed), random_fraction(), group.logger, std::move(jobs));
    return batch;
}

// With `renew`, the lease may date from an earlier try.
void Taker::hand_out(const Order& order, const BatchPtr& batch, bool renew, Taken& taken) {
    const PulledGroup& group = *order.group;
    defer_followers(*batch);
    batch->phase = Batch::Phase::open;
    if (takes_ != Takes::suspects && !batch->claim.reclaimed) {
        const std::size_t runnable = batch->waiting();
        stretch_ = std::min(runnable == 0 ? 4 * batch->claim.size : batch->claim.size / runnable,
                            claim_ids_max);
    }
    keep_to_grant(*batch);
    taken.more = taken.more || (batch->record_at_once && !batch->claim.grant.wait);
    std::vector<Item*> items = batch->take(order.messages_max, true);
    taken.more = batch->hand_back() || taken.more;
    taken.counts.claimed += batch->items().size();

    // As a rule the worker gets exactly what was claimed, and the claim is the only write.
    if (items.size() != batch->claim.size || renew) {
        next_token_ = random_token();
        const Record record(*batch, group.info.id, *next_token_, steady_now());
        if (record.send(order.context, order.backend.claims(), order.lease) ==
            backend::Recorded::fenced) {
            taken.more = true;
            return;
        }
        note_record(group.logger, group.info, *batch, record, taken.counts);
        const std::optional<Duration> first_due = record.outcomes().first_due();
        taken.rows_due = first_due && *first_due <= Duration::zero();
        taken.more = taken.more || (items.empty() && record.outcomes().moves_gates());
        record.commit(*batch);
    }
    if (!items.empty()) {
        taken.lease = {order.group, batch, std::move(items)};
    }
}

}  // namespace weir::consumer
