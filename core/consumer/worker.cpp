#include "consumer/worker.hpp"

#include <weir/backend.hpp>

#include "base/retry.hpp"
#include "consumer/codes.hpp"
#include "consumer/plan.hpp"

namespace weir::consumer {
namespace {

using namespace std::chrono_literals;
using Ending = HandlerCall::Ending;

// How old the knowledge that a compacted message is the head may be, when it starts.
constexpr Duration heads_lifetime = 50ms;

constexpr Duration report_interval = 100ms;
constexpr Duration create_pause_max = 30s;

}  // namespace

Worker::Worker(std::shared_ptr<Instance> instance)
    : instance_(std::move(instance)), call_(*instance_) {}

void Worker::run() {
    WorkQueue& queue = instance_->queue;
    // An abandoned call's messages point into its batch, so that is held until the call comes back.
    BatchPtr batch;
    for (Ending ending = Ending::crashed; ending == Ending::crashed;) {
        const std::unique_ptr<host::Handler> handler = create_handler();
        if (!handler) {
            break;
        }
        queue.count_workers(+1);
        ending = Ending::returned;
        while (ending == Ending::returned && (batch = queue.next())) {
            in_gate_ = instance_->gate != nullptr && !batch->solo;
            ending = work_on(*handler, *batch);
            if (ending != Ending::abandoned) {
                leave_batch();
                batch.reset();
            }
        }
        if (ending != Ending::abandoned) {
            queue.count_workers(-1);
        }
    }
    ended_ = true;
}

std::unique_ptr<host::Handler> Worker::create_handler() {
    const Instance& instance = *instance_;
    for (RetryPause pause(create_pause_max); !instance.queue.stopping();) {
        try {
            return instance.factory->create(instance.site);
        } catch (...) {
            const auto delay = std::chrono::ceil<std::chrono::milliseconds>(pause.next());
            instance.site.logger.event(
                codes::create_failed,
                {instance.group.name, instance.group.stream_id, instance.factory->info().name,
                 Duration(delay), current_error().to_value()});
            if (!instance.until_stop().sleep(delay)) {
                break;
            }
        }
    }
    return nullptr;
}

Ending Worker::work_on(host::Handler& handler, Batch& batch) {
    WorkQueue& queue = instance_->queue;
    const auto workers = static_cast<std::size_t>(instance_->tuning.parallelism);
    const std::size_t fair_share = (batch.items().size() + workers - 1) / workers;
    const std::size_t count_max = std::min(instance_->factory->info().batch_max, fair_share);
    const SoloGate* gate = in_gate_ ? instance_->gate : nullptr;

    Instant reported_at = steady_now();
    bool end_seen = false;
    Ending ending = Ending::returned;
    while (ending == Ending::returned && !queue.stopping() &&
           (gate == nullptr || !gate->closed())) {
        Instant now = steady_now();
        collect(batch, count_max, now);
        if (items_.empty()) {
            break;
        }
        if (!end_seen && batch.cursor_at_end()) {
            end_seen = true;
            call_.report();
            queue.cursor_reached_end();
        } else if (now - reported_at > report_interval) {
            reported_at = now;
            call_.report();
        }
        ending = call_.run(handler, batch, items_, now);
    }
    return ending;
}

void Worker::collect(Batch& batch, std::size_t count_max, Instant& now) {
    items_.clear();
    while (items_.size() < count_max) {
        Item* item = batch.take();
        if (item == nullptr) {
            return;
        }
        if (finish_unrun(batch, *item, now)) {
            continue;
        }
        if ((item->alone && !items_.empty()) || !call_.may_start(batch, *item, now)) {
            batch.put_back(*item);
            return;
        }
        items_.push_back(item);
        if (item->alone) {
            return;
        }
    }
}

// Finishes a message that must not run after all, and returns whether it did.
bool Worker::finish_unrun(Batch& batch, Item& item, Instant& now) {
    if (item.behind_exception && item.concurrency == Concurrency::ordered) {
        batch.finish(item, deferred(item));
        return true;
    }
    if (item.row->rank && now - batch.heads_read_at.load() > heads_lifetime) {
        read_heads(batch, item);
        now = steady_now();
    }
    if (item.superseded) {
        batch.finish(item, superseded(batch, item));
        return true;
    }
    return false;
}

// Looks again at `item` and at the compacted messages that wait behind it.
void Worker::read_heads(Batch& batch, Item& item) {
    std::vector<Item*> compacted;
    std::vector<std::string_view> keys;
    for (Item& each : batch.items()) {
        if (each.row->rank && (&each == &item || each.state == Item::State::waiting)) {
            compacted.push_back(&each);
            keys.push_back(each.row->key);
        }
    }
    try {
        const std::vector<MessageId> heads = instance_->backend.log().heads(
            instance_->until_stop().within(1s), instance_->group.stream_id, keys);
        for (std::size_t i = 0; i < compacted.size(); ++i) {
            compacted[i]->superseded = heads[i] != compacted[i]->row->id;
        }
    } catch (const Error& error) {
        // They were heads when they were claimed, and running one too many loses nothing.
        instance_->logger(batch.claim.kind)
            .debug("could not read heads", {{"error", error.to_value()}});
    }
    batch.heads_read_at = steady_now();
}

void Worker::leave_batch() {
    if (in_gate_.exchange(false)) {
        instance_->gate->leave();
    }
    call_.report();
    instance_->queue.wake_recorder();
}

bool Worker::abandon_if_overdue(Instant now) { return retire(call_.abandon_if_overdue(now)); }

bool Worker::abandon_for_shutdown() { return retire(call_.abandon_for_shutdown()); }

bool Worker::retire(bool abandoned) {
    if (abandoned) {
        instance_->queue.count_workers(-1);
        leave_batch();
    }
    return abandoned;
}

}  // namespace weir::consumer
