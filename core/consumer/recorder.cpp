#include "consumer/recorder.hpp"

#include <algorithm>

#include <weir/backend.hpp>

#include "base/retry.hpp"
#include "consumer/codes.hpp"
#include "consumer/plan.hpp"
#include "consumer/record.hpp"

namespace weir::consumer {
namespace {

using namespace std::chrono_literals;

constexpr Duration tick = 20ms;

// A result waits this long at most for the rest of its batch. The write counts as a renewal.
constexpr Duration result_wait_max = 1s;

// A range waits to reserve its keys while an earlier one is finishing messages at least this often,
// since whatever that one still holds would be deferred.
constexpr Duration brisk_pace = 50ms;

class Recorder {
  public:
    explicit Recorder(Instance& instance) : instance_(instance), queue_(instance.queue) {}

    void run() {
        while (const std::optional<WorkQueue::Snapshot> snapshot = queue_.await_change(tick)) {
            for (const BatchPtr& batch : snapshot->batches) {
                if (batch->phase != Batch::Phase::loading) {
                    tend(*batch);
                }
            }
            reserve_next(*snapshot);
        }
    }

  private:
    static bool has_results(const Batch& batch) { return batch.unfinished() < batch.held; }
    static bool spent(const Batch& batch) {
        return batch.stale && batch.claim.kind == Kind::range && !batch.any_running();
    }
    static bool gone(const Batch& batch) { return batch.lost || batch.held == 0; }

    void tend(Batch& batch) {
        const bool range = batch.claim.kind == Kind::range;
        const Instant now = steady_now();
        if (queue_.stopping() || (batch.stale && !range)) {
            batch.hand_back();
            if (has_results(batch) || batch.unfinished() == 0) {
                record(batch);
                return;
            }
        }
        if (batch.unfinished() == 0) {
            record(batch);
        } else if (batch.unrecorded_bytes >= limits::record_bytes_max && !batch.stale) {
            record(batch);
            queue_.work_was_put_back();  // workers may have stopped for it
        } else if (spent(batch) || instance_.abort.stop_requested()) {
            if (instance_.tuning.renew_leases && has_results(batch)) {
                record(batch);  // what finished while renewals failed need not run again
            }
            batch.lost = true;  // it waits to be reclaimed
            queue_.remove(batch);
        } else if (instance_.tuning.renew_leases) {
            const LeaseBudget& budget = batch.policy->budget();
            const Duration since = between(batch.recorded_at, now);
            if (since >= budget.renewal_interval() ||
                (since >= result_wait_max && has_results(batch))) {
                if (!batch.stale && now - batch.claim.requested_at > budget.queue_margin &&
                    batch.hand_back()) {
                    queue_.note_stall();
                }
                record(batch);
            }
        }
    }

    // Opens the first range that waits for its keys, if its time has come.
    void reserve_next(const WorkQueue::Snapshot& snapshot) {
        std::vector<Batch*> earlier;
        for (const BatchPtr& batch : snapshot.batches) {
            if (batch->claim.kind != Kind::range || batch->phase == Batch::Phase::open) {
                if (batch->claim.kind == Kind::range && !gone(*batch)) {
                    earlier.push_back(batch.get());
                }
                continue;
            }
            const auto busy = [&](const Batch* each) {
                return !snapshot.worker_idle || each->has_work() ||
                       steady_now() - each->progress_at.load() < brisk_pace;
            };
            if (batch->phase == Batch::Phase::reserving && !gone(*batch) && !queue_.stopping() &&
                std::ranges::none_of(earlier, busy)) {
                for (Batch* each : earlier) {
                    if (has_results(*each)) {
                        record(*each);  // so that it holds only the keys that it still needs
                    }
                }
                reserve(*batch);
            }
            return;
        }
    }

    void reserve(Batch& batch) {
        const std::vector<std::string_view> keys = restricted_keys(batch);
        std::optional<std::vector<backend::KeyState>> states;
        if (!persist(batch, [&] {
                states = instance_.backend.claims().reserve_keys(
                    instance_.until_abort(), instance_.group.id, batch.token, keys);
            })) {
            return;
        }
        if (!states) {
            lose(batch);
            return;
        }
        const bool any_deferred = order_keys(batch, keys, *states);
        queue_.set_phase(batch, Batch::Phase::open);
        if (any_deferred) {
            record(batch);  // until then, the range keeps those keys from their exceptions
        }
    }

    void record(Batch& batch) {
        while (record_some(batch)) {
        }
    }

    // Returns whether it left some for another write.
    bool record_some(Batch& batch) {
        const Instant first_sent_at = steady_now();
        Record record(batch, instance_.group.id, instance_.tuning.renew_leases, first_sent_at);
        backend::Recorded recorded = backend::Recorded::fenced;
        Instant sent_at;
        bool reply_lost = false;
        const bool answered = persist(batch, [&] {
            // After a lost reply, the lease may count from that earlier try.
            sent_at = reply_lost ? sent_at : steady_now();
            if (spent(batch)) {
                record.leave_lease_end();
            }
            try {
                recorded = record.send(instance_.until_abort(), instance_.backend.claims());
            } catch (const Error& error) {
                if (error.is(codes::reply_lost)) {
                    reply_lost = true;
                    instance_.logger(batch.claim.kind).failure(error);
                }
                throw;
            }
        });
        if (!answered) {
            return false;
        }
        // A write that ends a lease leaves no token behind. If it is gone before anyone else could
        // have taken it, the try whose reply was lost is what ended it.
        const bool ended_by_us =
            reply_lost && record.ends_lease() && steady_now() < batch.lease_end.load();
        if (recorded == backend::Recorded::fenced && !ended_by_us) {
            lose(batch);
            return false;
        }
        announce(batch, record);
        record.commit(sent_at);
        if (record.ends_lease()) {
            queue_.remove(batch);
        }
        return record.partial();
    }

    // Tells the log, the counts and the claimers of a write that has committed.
    void announce(const Batch& batch, const Record& record) {
        instance_.count(record.counts());
        if (batch.quarantined) {
            instance_.count({.quarantined = 1});
            log(batch, codes::range_quarantined,
                {batch.claim.ids.low, batch.claim.ids.high, batch.claim.reclaims});
        }
        log_dead(batch, record.dead());
        log_filtered(batch, record.dead());
        if (record.hands_back()) {
            queue_.hint(batch.claim.kind);
        }
        if (batch.keyed) {
            queue_.hint(Kind::exceptions);
        }
        if (record.first_due()) {
            queue_.hint(Kind::exceptions, steady_now() + *record.first_due());
        }
    }

    void log_dead(const Batch& batch, const std::vector<const Item*>& dead) const {
        if (batch.claim.kind == Kind::range && !dead.empty()) {
            log(batch, codes::messages_dead, {dead.size()});
        }
        std::size_t killed = 0;
        for (const Item* item : dead) {
            const Result& result = item->finish->result;
            if (batch.claim.kind == Kind::range) {
                log(batch, codes::message_dead, {item->row->id});
            } else if (result.event == DeliveryEvent::killed) {
                ++killed;
            } else {
                log(batch, codes::exception_dead, {item->row->id, result.standing.attempts});
            }
        }
        if (killed > 0) {
            log(batch, codes::kill_backstop, {killed});
        }
    }

    // Each line is the only notice of its ids, so none is suppressed.
    void log_filtered(const Batch& batch, const std::vector<const Item*>& dead) const {
        constexpr std::size_t ids_per_line = 100;
        std::vector<Array> lines;
        for (const Item* item : dead) {
            if (item->finish->result.event == DeliveryEvent::filtered) {
                if (lines.empty() || lines.back().size() == ids_per_line) {
                    lines.emplace_back();
                }
                lines.back().emplace_back(item->row->id);
            }
        }
        for (const Array& ids : lines) {
            instance_.logger(batch.claim.kind)
                .new_instance()
                .event(codes::filtered_out,
                       {instance_.group.id, instance_.group.stream_id, ids.size(), Value(ids)});
        }
    }

    // Calls `call` until it succeeds. If it never can, gives the batch up and returns false.
    template <typename Call>
    bool persist(Batch& batch, Call call) {
        const Context patience = instance_.until_abort();
        while (true) {
            try {
                retrying(patience.within(quiet_retries), call);
                return true;
            } catch (...) {
                const Error error = current_error();
                const bool hopeless = !error.transient() || patience.ended();
                log(batch, hopeless ? codes::record_given_up : codes::record_failed,
                    {batch.ids().low, batch.ids().high, error.to_value()});
                if (hopeless) {
                    batch.lost = true;
                    queue_.remove(batch);
                    return false;
                }
            }
        }
    }

    void lose(Batch& batch) {
        batch.lost = true;
        instance_.count({.lease_lost = 1});
        log(batch, codes::lease_lost, {batch.ids().low, batch.ids().high});
        queue_.remove(batch);
        queue_.hint(batch.claim.kind);
    }

    // For the codes whose fields start with group_id and stream_id.
    void log(const Batch& batch, const Code& code, Array values) const {
        values.insert(values.begin(), {instance_.group.id, instance_.group.stream_id});
        instance_.logger(batch.claim.kind).event(code, std::move(values));
    }

    Instance& instance_;
    WorkQueue& queue_;
};

}  // namespace

void run_recorder(Instance& instance) { Recorder(instance).run(); }

}  // namespace weir::consumer
