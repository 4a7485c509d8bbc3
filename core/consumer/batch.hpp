// The messages under one lease, on their way from the claim to the record.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <weir/backend/consuming.hpp>

#include "consumer/policy.hpp"

namespace weir::consumer {

enum class Kind : std::uint8_t { range, exceptions };

struct Emitted {
    StreamId stream{};
    Message message{};

    [[nodiscard]] std::size_t bytes() const;
};

// All that is known of a finished message, unless it is a plain success.
struct Finish {
    Result result{};
    Instant at{};
    std::vector<Emitted> emits{};

    [[nodiscard]] std::size_t bytes() const;  // that it adds to a record
};

// One message. Whoever moves it out of `waiting` owns it, until it is finished or put back.
struct Item {
    enum class State : std::uint8_t { waiting, running, finished, returned };

    // Set before the batch opens.
    const backend::Row* row = nullptr;
    const Options* options = nullptr;
    Standing standing{};
    Concurrency concurrency = Concurrency::parallel;
    Item* follower = nullptr;  // the next of its key, which starts only after this one

    // What it still waits for: the batch's cursor, and any message that it follows.
    std::atomic<std::uint8_t> awaited = 1;
    bool behind_exception = false;  // set by the one that it follows

    std::atomic<State> state = State::waiting;
    std::atomic<bool> superseded = false;
    bool alone = false;              // its owner's: it runs in a call of its own
    std::unique_ptr<Finish> finish;  // its owner's; read-only once it is finished
    bool recorded = false;           // the recorder's

    [[nodiscard]] bool restricted() const { return concurrency != Concurrency::parallel; }

    // Whether it finished with an exception row that will run again.
    [[nodiscard]] bool left_live() const {
        return finish && finish->result.state && finish->result.state != ExceptionState::dead;
    }
};

// Workers take messages and finish them with atomics alone. A lock is used only for the few that
// come up out of turn.
class Batch {
  public:
    enum class Phase : std::uint8_t {
        loading,    // claimed, and being read
        reserving,  // read, but it must learn how its keys stand
        open,
    };

    struct Lease {
        Kind kind = Kind::range;
        backend::Token token{};
        backend::IdRange ids{};
        Instant requested_at{};  // from which the lease counts, on this side
        Time database_now{};
        std::int32_t reclaims = 0;
    };

    Batch(const Lease& claimed, std::shared_ptr<const Policy> claimed_under);

    // For the planner, before the batch opens. An item finished by then is never run.
    void load(backend::Rows rows);
    const Options& keep(const Options& options);
    [[nodiscard]] std::span<Item> items() { return items_; }

    // Any thread. The next message that may run, now owned by the caller, or null.
    [[nodiscard]] Item* take();
    void put_back(Item& item);
    void finish(Item& item, std::unique_ptr<Finish> finish);
    void finish(Item& item, Result result);

    // Gives up the unstarted messages after the last running one. Returns whether there were any.
    bool hand_back();

    [[nodiscard]] bool has_work() const;
    [[nodiscard]] bool cursor_at_end() const { return cursor_ >= items_.size(); }
    [[nodiscard]] bool any_running() const;

    // How many are waiting or running.
    [[nodiscard]] std::size_t unfinished() const { return unfinished_; }

    // What the lease covers, as last recorded. For exceptions, the span of their ids.
    [[nodiscard]] backend::IdRange ids() const { return {low_, high_}; }
    void set_ids(backend::IdRange ids);

    // The database's clock at `instant`, as near as the claim told it.
    [[nodiscard]] Time database_time(Instant instant) const;

    const std::shared_ptr<const Policy> policy;
    const Lease claim;
    std::atomic<Phase> phase = Phase::loading;
    bool keyed = false;        // some message is restricted
    bool quarantined = false;  // all of it becomes suspects
    bool solo = false;         // a suspect, for which the process is kept clear

    std::atomic<Instant> lease_end;
    std::atomic<Instant> heads_read_at;
    std::atomic<Instant> progress_at;  // when a run last ended
    std::atomic<bool> stale = false;   // a message failed the start rule, so no more start
    std::atomic<bool> lost = false;    // nothing more of it can be recorded

    std::atomic<std::size_t> unrecorded_bytes = 0;  // of the messages that have finished

    // The recorder's.
    backend::Token token;
    Instant recorded_at;
    std::size_t held = 0;  // messages that the stored lease still covers

  private:
    [[nodiscard]] Item* next_in_turn();
    [[nodiscard]] bool may_start_more() const;

    backend::Rows rows_;
    std::deque<Options> options_;
    std::vector<Item> items_;
    std::atomic<MessageId> low_;
    std::atomic<MessageId> high_;
    std::atomic<std::size_t> cursor_ = 0;
    std::atomic<std::size_t> unfinished_ = 0;

    std::mutex mutex_;
    std::deque<Item*> out_of_turn_;
    std::atomic<std::size_t> out_of_turn_count_ = 0;
};

}  // namespace weir::consumer
