#include "consumer/claimers.hpp"

#include <weir/backend.hpp>

#include "base/retry.hpp"
#include "consumer/codes.hpp"
#include "consumer/plan.hpp"
#include "model/token.hpp"

namespace weir::consumer {
namespace {

using namespace std::chrono_literals;

// Calls `call` until it succeeds, with a warning and a poll interval between rounds of tries.
// Returns false if `patience` ends first.
template <typename Call>
bool persist(const Instance& instance, Kind kind, const Context& patience, Call call) {
    do {
        try {
            retrying(patience.within(quiet_retries), call);
            return true;
        } catch (...) {
            const Error error = current_error();
            if (!patience.stop.stop_requested()) {
                instance.logger(kind).event(
                    error.transient() ? codes::claim_failed : codes::claim_refused,
                    {instance.group.name, instance.group.stream_id,
                     kind == Kind::range ? "messages" : "exceptions", instance.tuning.poll_interval,
                     error.to_value()});
            }
        }
    } while (patience.sleep(instance.tuning.poll_interval));
    return false;
}

// Each try names those whose replies were lost, so that they strand no lease.
template <typename Call>
void persist_claim(Instance& instance, const Context& patience, Batch::Lease& lease,
                   std::shared_ptr<const Policy>& policy, std::size_t messages_max, Call call) {
    lease.token = random_token();
    std::vector<backend::Token> unanswered;
    bool unreadable = false;  // the stored config is, so the last copy stays in use
    persist(instance, lease.kind, patience, [&] {
        policy = instance.policy();
        lease.requested_at = steady_now();
        try {
            call(backend::Claim{
                .group = instance.group.id,
                .token = lease.token,
                .messages_max = messages_max,
                .lease = policy->budget().lease(),
                .unanswered = unanswered,
                .config_stamp = unreadable ? std::string_view() : policy->config_stamp()});
        } catch (const Error& error) {
            if (error.is(codes::reply_lost)) {
                unanswered.push_back(std::exchange(lease.token, random_token()));
            } else if (error.is(codes::config_changed)) {
                try {
                    instance.refresh_policy();
                } catch (const Error& cause) {
                    unreadable = cause.is(codes::payload_not_json);
                }
            }
            throw;
        }
    });
}

void read_range(Instance& instance, Batch& batch, backend::ClaimedRange& claimed,
                std::size_t asked) {
    const Filter& filter = batch.policy->config().filter;
    backend::Rows rows;
    const Context patience{.stop = instance.stop.get_token(), .deadline = batch.lease_end};
    if (claimed.messages) {
        rows = std::move(*claimed.messages);
        std::erase_if(rows.rows, [&](const backend::Row& row) {
            return !filter.admits(row.routing_key, row.schema_version);
        });
    } else if (!persist(instance, Kind::range, patience, [&] {
                   rows = instance.backend.log().read(
                       instance.until_abort(), instance.group.stream_id, claimed.ids, filter);
               })) {
        instance.queue.remove(batch);
        return;
    }
    plan_range(batch, claimed, std::move(rows), instance.logger(Kind::range));
    instance.count({.claimed = batch.items().size()});
    if (!claimed.pending && !claimed.reclaimed) {
        instance.queue.observe_range(
            std::min<std::size_t>(claimed.ids.high - claimed.ids.low, asked), batch.unfinished());
    }
    instance.queue.set_phase(batch, batch.keyed ? Batch::Phase::reserving : Batch::Phase::open);
}

// Claims exceptions, and hands them to the workers. Returns the batch, if there is one.
BatchPtr claim_some(Instance& instance, std::size_t messages_max, bool suspects,
                    bool& suspects_due) {
    Batch::Lease lease{.kind = Kind::exceptions};
    std::shared_ptr<const Policy> policy;
    backend::ClaimedExceptions claimed;
    // Every group in the process waits while a suspect is claimed, so that must not go on for long.
    const Context patience =
        suspects ? instance.until_stop().within(2 * quiet_retries) : instance.until_stop();
    persist_claim(
        instance, patience, lease, policy, messages_max, [&](const backend::Claim& claim) {
            claimed = instance.backend.claims().claim_exceptions(
                instance.until_abort(), {claim, suspects, policy->logs(DeliveryEvent::deferred)});
        });
    suspects_due = claimed.suspects_due;
    if (claimed.next_due) {
        instance.queue.hint(Kind::exceptions, steady_now() + *claimed.next_due);
    }
    if (claimed.rows.empty()) {
        return nullptr;
    }
    instance.queue.hint(Kind::exceptions);
    instance.count({.claimed = claimed.rows.size()});
    lease.ids = {claimed.messages.rows.front().id - 1, claimed.messages.rows.back().id};
    lease.database_now = claimed.now;
    auto batch = std::make_shared<Batch>(lease, policy);
    batch->solo = suspects;
    plan_exceptions(*batch, std::move(claimed), instance.logger(Kind::exceptions));
    instance.queue.add(batch);
    instance.queue.set_phase(*batch, Batch::Phase::open);
    return batch;
}

// Runs suspects one at a time. The gate closes before a claim and opens after its record, so that
// no other handler's crash can be charged to a suspect.
class SuspectRunner {
  public:
    explicit SuspectRunner(Instance& instance) : instance_(instance) {}

    void run_some() {
        if (steady_now() < not_before_) {
            instance_.queue.hint(Kind::exceptions, not_before_);
            return;
        }
        SoloGate* gate = instance_.gate;
        if (gate != nullptr && !gate->close(instance_.until_stop().within(patience_))) {
            back_off();
            return;
        }
        patience_ = first_patience;
        const Context turn = instance_.until_stop().within(turn_length);
        for (bool more = true; more && !turn.ended();) {
            const BatchPtr batch = claim_some(instance_, 1, true, more);
            if (!batch) {
                break;
            }
            instance_.queue.await_removal(*batch);
        }
        if (gate != nullptr && gate->open()) {
            not_before_ = steady_now() + turn_length;
        }
    }

  private:
    // Suspects and other work take turns of at least this long.
    static constexpr Duration turn_length = 100ms;
    static constexpr Duration first_patience = 5s;

    // Waiting at the gate stops every group in the process, so it takes a fifth of the time at
    // most.
    void back_off() {
        if (!instance_.queue.stopping()) {
            const Duration delay = patience_ * 4;
            instance_.logger(Kind::exceptions)
                .event(codes::suspect_waits,
                       {instance_.group.name, instance_.group.stream_id, patience_, delay});
            not_before_ = steady_now() + delay;
            patience_ = std::min<Duration>(patience_ * 2, 10min);
        }
    }

    Instance& instance_;
    Duration patience_ = first_patience;
    Instant not_before_;
};

}  // namespace

void claim_ranges(Instance& instance) {
    while (const std::optional<std::size_t> size = instance.queue.begin_turn(Kind::range)) {
        Batch::Lease lease{.kind = Kind::range};
        std::shared_ptr<const Policy> policy;
        std::optional<backend::ClaimedRange> claimed;
        const bool woken = instance.woken.exchange(false);
        persist_claim(instance, instance.until_stop(), lease, policy, *size,
                      [&](const backend::Claim& claim) {
                          claimed =
                              instance.backend.claims().claim_range(instance.until_abort(), claim);
                      });
        if (!claimed) {
            instance.queue.end_turn(Kind::range);
            continue;
        }
        lease.ids = claimed->ids;
        lease.database_now = claimed->now;
        lease.reclaims = claimed->reclaims;
        const auto batch = std::make_shared<Batch>(lease, policy);
        if (claimed->reclaimed) {
            instance.count({.reclaimed = 1});
            instance.logger(Kind::range)
                .event(codes::lease_reclaimed, {instance.group.id, instance.group.stream_id,
                                                lease.ids.low, lease.ids.high, lease.reclaims});
        }
        // After a short range there is probably nothing, and the read shouldn't wait for the proof.
        const bool full = std::cmp_greater_equal(lease.ids.high - lease.ids.low, *size);
        if (full) {
            instance.queue.hint(Kind::range);
        }
        instance.queue.end_turn(Kind::range, batch);
        read_range(instance, *batch, *claimed, *size);
        // Where wake-ups are arriving, the next append brings its own.
        if (!full && !(claimed->at_head && woken)) {
            instance.queue.hint(Kind::range);
        }
    }
}

void claim_exceptions(Instance& instance) {
    SuspectRunner suspects(instance);
    while (const std::optional<std::size_t> size = instance.queue.begin_turn(Kind::exceptions)) {
        bool suspects_due = false;
        claim_some(instance, *size, false, suspects_due);
        if (suspects_due) {
            suspects.run_some();
        }
        instance.queue.end_turn(Kind::exceptions);
    }
}

}  // namespace weir::consumer
