// The part of a Gatekeeper that deals with the group's own gate.
#include <algorithm>

#include <weir/backend/gatekeeper.hpp>
#include <weir/limits.hpp>

namespace weir::backend {
namespace {

// Among how many due rows a trial is chosen.
constexpr std::size_t trial_candidates_max = 1000;

std::size_t starts_wanted(const Claim& claim) {
    return claim.demand.starts > 0 ? claim.demand.starts : claim.messages_max;
}

std::size_t slots_wanted(const Claim& claim) {
    return claim.demand.slots > 0 ? claim.demand.slots : starts_wanted(claim);
}

}  // namespace

Gatekeeper::Gatekeeper(GateStore& store, const GroupConfig& config, Time now)
    : store_(store),
      config_(config),
      rules_(group_rules(config.flow)),
      tenant_rules_(tenant_rules(config.flow)),
      now_(now),
      stored_(store.gate()),
      gate_(stored_.value_or(GroupGate{})) {
    conform(gate_, rules_, now_);
}

void Gatekeeper::configure() {
    gate_.turn_at = gate_.paused_until;
    gate_.tenants_paused_until = {};
    gate_.waiter = {};
    gate_.written_at = now_;
    for (TenantGate& each : store_.tenants_in_turn(forever, unlimited)) {
        conform(each, tenant_rules_, now_);
        each.turn_at = std::min(each.turn_at, now_);
        gate_.tenants_paused_until = std::max(gate_.tenants_paused_until, each.paused_until);
        store_.put_tenant(each);
    }
    save();
}

void Gatekeeper::pause(const Pause& what) {
    const Time until = what.duration ? now_ + *what.duration : forever;
    if (!what.tenant) {
        gate_.paused_at = now_;
        gate_.turn_at = gate_.paused_until = until;
        save();
        return;
    }
    TenantGate paused = find_tenant(*what.tenant);
    const bool shortens = paused.paused_until > until;
    paused.paused_at = now_;
    paused.paused_until = until;
    paused.turn_at = std::min(paused.turn_at, now_);
    store_.put_tenant(paused);
    gate_.tenants_paused_until = shortens ? until : std::max(gate_.tenants_paused_until, until);
    if (shortens) {
        for (const TenantGate& each : store_.tenants_in_turn(forever, unlimited)) {
            gate_.tenants_paused_until = std::max(gate_.tenants_paused_until, each.paused_until);
        }
    }
    save();
}

void Gatekeeper::hear(const Results& results) {
    for (SlotGrant& grant : gate_.grants) {
        grant.token = grant.token == results.token ? results.next_token : grant.token;
    }
    for (const GateNews& news : results.news) {
        if (news.tenant) {
            hear_of_tenant(news);
        } else {
            apply_news(gate_, rules_, news, now_);
            gate_.turn_at = news.unstarted > 0 || news.of_trial
                                ? gate_.paused_until
                                : std::max(gate_.turn_at, gate_.paused_until);
        }
    }
    save();
}

std::size_t Gatekeeper::admit_range(const Claim& claim) {
    const IdRange unclaimed = store_.unclaimed();
    if (queues() || (unclaimed.low >= unclaimed.high && !store_.any_free_range())) {
        return 0;
    }
    admit(claim, true);
    const std::size_t ids = claim.messages_max * grant_.starts / starts_wanted(claim);
    return grant_.starts == 0 ? 0 : std::max<std::size_t>(ids, 1);
}

std::optional<ClaimedRange> Gatekeeper::finish_range(const Claim& claim,
                                                     std::optional<ClaimedRange> range) {
    if (range && admitted_) {
        const auto ids = static_cast<std::size_t>(range->ids.high - range->ids.low);
        charge(claim, range->pending ? range->pending->size() : ids);
        gate_.reached = std::max(gate_.reached, range->ids.high);
        range->trial = trial_ ? Trial::free : Trial::none;
    } else if (range) {
        grant_.starts = 0;
    } else if (admitted_ || queues()) {
        range = {.now = now_};
        grant_.starts = 0;
    }
    grant_.queues = queues();
    if (range) {
        range->grant = grant_;
    }
    save();
    return range;
}

void Gatekeeper::lease_exceptions(const ExceptionClaim& request) {
    std::vector<MessageId> expired;
    if (queues() && !request.suspects) {
        const bool ids_left = take_in_ids();
        unfinished_ = take_in_rows(expired) || ids_left;
    }
    admit(request.claim, store_.any_due() || !store_.tenants_in_turn(now_, 1).empty());
    // What has yet to be taken in may belong first. But a busy producer must not stop all runs.
    if (unfinished_ && ++gate_.claims_behind < claims_behind_max) {
        return;
    }
    gate_.claims_behind = 0;
    if (grant_.starts == 0) {
        return;
    }
    const IdRange unclaimed = store_.unclaimed();
    if (queues() && request.suspects) {
        lease_suspect();
    } else if (queues()) {
        expired.resize(std::min(expired.size(), grant_.starts));
        for (const MessageId id : expired) {
            store_.lease_row(id);
        }
        leased_ = expired.size();
    } else if (!trial_) {
        leased_ = store_.lease_due(grant_.starts);
    } else if (request.suspects || (unclaimed.low >= unclaimed.high && !store_.any_free_range())) {
        lease_trial();  // any other time, a range has a message that is less tried
    }
    if (leased_ == 0 && !request.suspects) {
        serve();
    }
    charge(request.claim, leased_);
}

void Gatekeeper::finish_exceptions(ClaimedExceptions& claimed) {
    if (!admitted_) {
        grant_.starts = 0;
    }
    if (unfinished_) {
        claimed.next_due = Duration::zero();
    } else if (const auto next = store_.tenants_in_turn(forever - Duration(1), 1);
               !next.empty() && grant_.starts > 0 && !grant_.wait) {
        claimed.next_due = std::min(claimed.next_due.value_or(Duration::max()),
                                    std::max(next[0].turn_at - now_, Duration::zero()));
    }
    claimed.suspects_due = claimed.suspects_due && grant_.starts > 0;
    for (std::size_t i = 0; i < claimed.rows.size(); ++i) {
        const auto trial = trials_.find(claimed.messages.rows[i].id);
        claimed.rows[i].trial = trial != trials_.end() ? trial->second : Trial::none;
    }
    grant_.queues = queues();
    claimed.grant = grant_;
    save();
}

MessageId Gatekeeper::reached() {
    return store_.queued() > 0 ? gate_.reached : store_.unclaimed().low;
}

void Gatekeeper::rewound(MessageId next_id) {
    gate_.reached = next_id - 1;
    configure();
}

FlowStatus Gatekeeper::status() {
    FlowStatus status{.queued = store_.queued(),
                      .running = static_cast<std::int64_t>(slots_taken(live_grants())),
                      .at_rate_limit = rules_.limits.rate && gate_.cause == WaitCause::rate};
    if (gate_.paused_until > now_) {
        status.paused_until = gate_.paused_until;
    }
    if (gate_.breaker.open()) {
        status.next_trial_at = gate_.breaker.at;
    }
    TenantCounts& counts = status.tenants;
    for (const TenantGate& each : store_.tenants_in_turn(forever, unlimited)) {
        counts.queued += each.queued ? 1 : 0;
        // A cause is as of the last claim that looked, so it no longer holds once the turn is due.
        const bool held_back = each.queued && each.turn_at > now_;
        counts.at_running_limit += held_back && each.cause == WaitCause::slots ? 1 : 0;
        counts.at_rate_limit += held_back && each.cause == WaitCause::rate ? 1 : 0;
        counts.breaker_open += each.breaker.open() ? 1 : 0;
        if (const Time until = each.paused_until; until > now_) {
            status.paused_tenants.push_back(
                {each.tenant, until == forever ? std::nullopt : std::optional(until)});
        }
    }
    counts.paused = std::ssize(status.paused_tenants);
    std::ranges::sort(status.paused_tenants, {}, &PausedTenant::tenant);
    status.paused_tenants.resize(
        std::min(status.paused_tenants.size(), limits::paused_tenants_listed_max));
    return status;
}

bool Gatekeeper::awaits_queue() {
    return store_.queued() > 0 &&
           std::ranges::any_of(store_.tenants_in_turn(forever, unlimited), [](const auto& each) {
               return each.queued && each.paused_until != forever;
           });
}

bool Gatekeeper::written_ahead() const { return gate_.written_at > now_ + limits::clock_slack; }

bool Gatekeeper::queues() const { return config_.flow.fair() || gate_.tenants_paused_until > now_; }

std::vector<LiveGrant> Gatekeeper::live_grants() {
    if (gate_.grants.empty()) {
        return {};
    }
    const std::map<Token, std::size_t> leases = store_.live_leases();
    std::vector<LiveGrant> live;
    for (const SlotGrant& grant : gate_.grants) {
        if (const auto lease = leases.find(grant.token); lease != leases.end()) {
            live.push_back({grant, lease->second});
        }
    }
    return live;
}

// Fills in the grant, and charges nothing yet.
void Gatekeeper::admit(const Claim& claim, bool has_work) {
    const Demand& demand = claim.demand;
    const std::vector<LiveGrant> live = live_grants();
    gate_.grants.clear();
    std::ranges::transform(live, std::back_inserter(gate_.grants), &LiveGrant::grant);
    if (gate_.waiting_until <= now_) {
        gate_.waiter = {};
    }

    std::size_t free_slots = unlimited;
    grant_.starts = starts_wanted(claim);
    if (rules_.limits.running) {
        const bool one_is_kept = gate_.waiter != Token{} && gate_.waiter != demand.claimant &&
                                 gate_.waiting_since + slot_patience <= now_;
        const auto limit = static_cast<std::size_t>(*rules_.limits.running);
        const std::size_t taken = slots_taken(live, demand.claimant) + (one_is_kept ? 1 : 0);
        const std::size_t idle = slots_wanted(claim) - demand.slots_busy;
        grant_.slots = std::min(slots_wanted(claim), limit - std::min(limit, taken));
        free_slots = grant_.slots - std::min(grant_.slots, demand.slots_busy);
        grant_.starts = free_slots == 0 ? 0 : (grant_.starts * free_slots + idle - 1) / idle;
    }
    const Opening opening = opening_of(gate_, rules_, !live.empty(), free_slots, now_);
    admitted_ = true;
    trial_ = opening.trial;
    grant_.starts = std::min(grant_.starts, opening.starts);
    note_opening(gate_, opening, "");
    gate_.turn_at = opening.until.value_or(Time());
    if (opening.cause && has_work) {
        grant_.wait = opening.until ? *opening.until - now_ : slot_retry_interval;
    }
    if (opening.cause == WaitCause::slots && has_work) {
        note_waiter(demand);
    }
}

// Without this, a claimant that asks again as soon as it has freed a slot would keep all for good.
void Gatekeeper::note_waiter(const Demand& demand) {
    if (gate_.waiter == Token{} &&
        std::ranges::count(gate_.grants, demand.claimant, &SlotGrant::claimant) == 0) {
        gate_.waiter = demand.claimant;
        gate_.waiting_since = gate_.waiting_until = now_;
    }
    if (gate_.waiter != demand.claimant || gate_.waiter == Token{}) {
        return;
    }
    if (gate_.waiting_until < now_ + slot_patience / 2) {
        gate_.waiting_until = now_ + slot_patience;
    }
    if (gate_.waiting_since + slot_patience <= now_) {
        grant_.wait = kept_slot_retry_interval;
    }
}

void Gatekeeper::charge(const Claim& claim, std::size_t leased) {
    const Demand& demand = claim.demand;
    if (leased == 0) {
        return;
    }
    spend(gate_, rules_, static_cast<std::int64_t>(std::min(leased, grant_.starts)), now_);
    if (rules_.limits.running || trial_) {
        gate_.grants.push_back({claim.token, demand.claimant, demand.shares_slots,
                                std::min(grant_.slots, slots_wanted(claim))});
    }
    if (gate_.waiter == demand.claimant) {
        gate_.waiter = {};
    }
    if (const Opening next = opening_of(gate_, rules_, false, unlimited, now_); next.until) {
        gate_.cause = next.cause;
        gate_.turn_at = *next.until;
        grant_.wait = *next.until - now_;
    }
}

void Gatekeeper::note_opening(Gate& gate, const Opening& opening, const std::string& name) {
    if (opening.cause == WaitCause::breaker && opening.until && gate.cause != opening.cause) {
        grant_.tripped.push_back(name);
    }
    gate.cause = opening.cause;
}

void Gatekeeper::lease_trial() {
    const std::vector<DueRow> due = store_.choose_due(trial_candidates_max);
    const auto least = std::ranges::min_element(due, {}, [&](const DueRow& row) {
        return std::tuple(std::ranges::count(gate_.breaker.tried, row.id), row.attempts, row.id);
    });
    if (least != due.end()) {
        store_.lease_row(least->id);
        note_leased(least->id);
    }
}

void Gatekeeper::note_leased(MessageId id) {
    ++leased_;
    gate_.reached = std::max(gate_.reached, id);
    if (trial_) {
        trials_[id] = trial_of(gate_, rules_, id);
    }
}

void Gatekeeper::save() {
    if (!config_.flow.gated() && gate_.paused_until <= now_ &&
        store_.tenants_in_turn(forever, 1).empty()) {
        if (stored_) {
            store_.remove_gate();
        }
        stored_.reset();
    } else if (gate_ != stored_) {
        gate_.written_at = std::max(gate_.written_at, now_);
        store_.put_gate(gate_);
        stored_ = gate_;
    }
}

}  // namespace weir::backend
