#include "consumer/work_queue.hpp"

#include <algorithm>

namespace weir::consumer {
namespace {

// Beyond one for each worker: those read ahead, and those that wait to be recorded.
constexpr std::size_t spare_batches_max = 8;

// How often a worker looks at a closed gate, which belongs to no one queue.
constexpr std::chrono::milliseconds gate_poll{5};

// Whether some of it has yet to reach a worker.
bool queued(const Batch& batch) { return batch.phase != Batch::Phase::open || batch.has_work(); }

}  // namespace

WorkQueue::WorkQueue(const ConsumerTuning& tuning, SoloGate* gate)
    : gate_(gate),
      batches_max_(tuning.parallelism + spare_batches_max),
      sizer_(tuning.parallelism, tuning.batch_limit) {}

// This and set_phase are on a new message's way to its handler. They notify outside the lock, or
// whoever woke would at once have to wait for it.
void WorkQueue::hint(Kind kind, Instant at) {
    std::unique_lock lock(mutex_);
    if (at < claims(kind).hint_at) {
        claims(kind).hint_at = at;
        lock.unlock();
        claims(kind).wake.notify_one();
    }
}

void WorkQueue::stop() {
    const std::scoped_lock lock(mutex_);
    stopping_ = changed_ = true;
    for (Claims& each : claims_) {
        each.wake.notify_all();
    }
    workers_wake_.notify_all();
    recorder_wake_.notify_one();
    batches_changed_.notify_all();
}

std::optional<std::size_t> WorkQueue::begin_turn(Kind kind) {
    std::unique_lock lock(mutex_);
    Claims& mine = claims(kind);
    while (!stopping_) {
        if (mine.in_turn || mine.hint_at == Instant::max() || !has_room(kind)) {
            mine.wake.wait(lock);
        } else if (mine.hint_at > steady_now()) {
            mine.wake.wait_until(lock, Instant(mine.hint_at));
        } else {
            mine.hint_at = Instant::max();
            mine.in_turn = true;
            return kind == Kind::range ? sizer_.span() : sizer_.size();
        }
    }
    return std::nullopt;
}

bool WorkQueue::has_room(Kind kind) const {
    if (paused_ || workers_ == 0 || batches_.size() >= batches_max_) {
        return false;
    }
    const auto waiting =
        static_cast<std::size_t>(std::ranges::count_if(batches_, [&](const BatchPtr& batch) {
            return batch->claim.kind == kind && queued(*batch);
        }));
    return waiting < (stalled_ ? 0 : sizer_.claims_ahead()) || (waiting == 0 && idle_workers_ > 0);
}

void WorkQueue::end_turn(Kind kind, BatchPtr batch) {
    if (batch) {
        add(std::move(batch));
    }
    const std::scoped_lock lock(mutex_);
    claims(kind).in_turn = false;
    wake_claimers();
}

void WorkQueue::add(BatchPtr batch) {
    const std::scoped_lock lock(mutex_);
    batches_.push_back(std::move(batch));
    batches_changed_.notify_all();
}

void WorkQueue::set_phase(Batch& batch, Batch::Phase phase) {
    std::unique_lock lock(mutex_);
    batch.phase = phase;
    changed_ = true;
    lock.unlock();
    workers_wake_.notify_all();
    recorder_wake_.notify_one();
}

void WorkQueue::observe_range(std::size_t ids, std::size_t runnable) {
    const std::scoped_lock lock(mutex_);
    sizer_.observe_range(ids, runnable);
}

void WorkQueue::await_removal(const Batch& batch) {
    std::unique_lock lock(mutex_);
    batches_changed_.wait(lock, [&] {
        return std::ranges::find(batches_, &batch, &BatchPtr::get) == batches_.end();
    });
}

BatchPtr WorkQueue::next() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
        BatchPtr batch = first_with_work();
        if (batch && (batch->solo || gate_ == nullptr || gate_->try_enter())) {
            return batch;
        }
        ++idle_workers_;
        wake_claimers();
        if (batch) {
            workers_wake_.wait_for(lock, gate_poll);
        } else {
            workers_wake_.wait(lock);
        }
        --idle_workers_;
    }
    return nullptr;
}

BatchPtr WorkQueue::first_with_work() const {
    BatchPtr first;
    bool range_held_up = false;  // ranges start in the order of their claims
    for (const BatchPtr& batch : batches_) {
        const bool range = batch->claim.kind == Kind::range;
        range_held_up |= range && batch->phase != Batch::Phase::open;
        if (batch->has_work() && !(range && range_held_up) && (!first || batch->solo)) {
            first = batch;
        }
    }
    return first;
}

void WorkQueue::count_workers(int change) {
    const std::scoped_lock lock(mutex_);
    workers_ += change;
}

void WorkQueue::observe(std::uint64_t runs, std::chrono::nanoseconds busy) {
    const std::scoped_lock lock(mutex_);
    sizer_.observe(runs, busy);
    stalled_ = stalled_ && runs == 0;
    wake_claimers();
}

void WorkQueue::cursor_reached_end() {
    const std::scoped_lock lock(mutex_);
    wake_claimers();
}

void WorkQueue::work_was_put_back() {
    const std::scoped_lock lock(mutex_);
    workers_wake_.notify_all();
}

void WorkQueue::wake_recorder() {
    const std::scoped_lock lock(mutex_);
    changed_ = true;
    recorder_wake_.notify_one();
}

void WorkQueue::wake_claimers() {
    for (Claims& each : claims_) {
        if (each.hint_at != Instant::max()) {
            each.wake.notify_one();
        }
    }
}

std::optional<WorkQueue::Snapshot> WorkQueue::await_change(Duration wait_max) {
    std::unique_lock lock(mutex_);
    if (batches_.empty()) {
        recorder_wake_.wait(lock, [&] { return closed_ || !batches_.empty(); });
    } else {
        recorder_wake_.wait_for(lock, wait_max, [&] { return changed_; });
    }
    changed_ = false;
    if (closed_ && batches_.empty()) {
        return std::nullopt;
    }
    return Snapshot{batches_, idle_workers_ > 0};
}

void WorkQueue::remove(const Batch& batch) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(batches_, [&](const BatchPtr& each) { return each.get() == &batch; });
    changed_ = true;
    wake_claimers();
    if (first_with_work()) {
        workers_wake_.notify_all();  // it may have held up the ranges behind it
    }
    batches_changed_.notify_all();
}

void WorkQueue::note_stall() {
    const std::scoped_lock lock(mutex_);
    stalled_ = true;
}

void WorkQueue::close() {
    const std::scoped_lock lock(mutex_);
    closed_ = changed_ = true;
    recorder_wake_.notify_one();
}

bool WorkQueue::await_activity() {
    std::unique_lock lock(mutex_);
    batches_changed_.wait(lock, [&] {
        return stopping_ || paused_ || !batches_.empty() || idle_workers_ < workers_;
    });
    return !stopping_;
}

void WorkQueue::pause_claims(bool paused) {
    const std::scoped_lock lock(mutex_);
    paused_ = paused;
    wake_claimers();
}

bool WorkQueue::empty() const {
    const std::scoped_lock lock(mutex_);
    return batches_.empty();
}

}  // namespace weir::consumer
