#pragma once

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "consumer/batch.hpp"
#include "consumer/range_sizer.hpp"
#include "consumer/solo_gate.hpp"

namespace weir::consumer {

using BatchPtr = std::shared_ptr<Batch>;

// Where one consumer's threads meet: claimers add batches, workers run them, and the recorder
// removes them. Its lock is taken a few times for a batch, and never for a message.
class WorkQueue {
  public:
    // `gate` is null where handlers run in processes of their own.
    WorkQueue(const ConsumerTuning& tuning, SoloGate* gate);

    // Says that there may be something to claim, from `at` on.
    void hint(Kind kind, Instant at = Instant::min());

    // Ends claiming, and the starting of messages.
    void stop();
    [[nodiscard]] bool stopping() const { return stopping_; }

    // Claimers. A turn begins when there is a hint and room for more, and gives the size to claim;
    // there is none after `stop`. It ends with the batch that was claimed, if any.
    [[nodiscard]] std::optional<std::size_t> begin_turn(Kind kind);
    void end_turn(Kind kind, BatchPtr batch = nullptr);
    void add(BatchPtr batch);
    void set_phase(Batch& batch, Batch::Phase phase);
    void observe_range(std::size_t ids, std::size_t runnable);
    void await_removal(const Batch& batch);

    // Workers. `next` waits for a batch with work, and is null after `stop`. Unless the batch is
    // solo, the worker is then inside the gate.
    [[nodiscard]] BatchPtr next();
    void count_workers(int change);
    void observe(std::uint64_t runs, std::chrono::nanoseconds busy);
    void cursor_reached_end();
    void work_was_put_back();
    void wake_recorder();

    // The recorder. `await_change` returns after at most `wait_max` while there are batches. It
    // gives nothing once `close` has been called and all are removed.
    struct Snapshot {
        std::vector<BatchPtr> batches;
        bool worker_idle = false;
    };
    [[nodiscard]] std::optional<Snapshot> await_change(Duration wait_max);
    void remove(const Batch& batch);
    void note_stall();
    void close();

    // The watchdog. `await_activity` blocks while no worker can be busy, and is false after `stop`.
    [[nodiscard]] bool await_activity();
    void pause_claims(bool paused);

    [[nodiscard]] bool empty() const;

  private:
    struct Claims {
        Instant hint_at = Instant::min();
        bool in_turn = false;
        std::condition_variable wake;
    };

    Claims& claims(Kind kind) { return claims_.at(static_cast<std::size_t>(kind)); }
    [[nodiscard]] bool has_room(Kind kind) const;
    [[nodiscard]] BatchPtr first_with_work() const;
    void wake_claimers();

    SoloGate* const gate_;
    const std::size_t batches_max_;
    std::atomic<bool> stopping_ = false;

    mutable std::mutex mutex_;
    std::vector<BatchPtr> batches_;  // in the order of their claims
    std::array<Claims, 2> claims_;
    RangeSizer sizer_;
    int workers_ = 0;  // that have a handler
    int idle_workers_ = 0;
    bool stalled_ = false;  // messages were handed back, and no run has ended since
    bool paused_ = false;
    bool changed_ = false;
    bool closed_ = false;
    std::condition_variable workers_wake_;
    std::condition_variable recorder_wake_;
    std::condition_variable batches_changed_;
};

}  // namespace weir::consumer
