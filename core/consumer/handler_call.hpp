#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "consumer/instance.hpp"

namespace weir::consumer {

// One worker's calls of its handler, one after another: it times them, turns verdicts into results,
// and decides who is charged when a call goes wrong. The watchdog and the handler may use it from
// their own threads, so it has a lock, which the worker alone takes while all goes well.
class HandlerCall final : public host::Call {
  public:
    explicit HandlerCall(Instance& instance) : instance_(instance) {}

    enum class Ending : std::uint8_t { returned, crashed, abandoned };

    // Runs `items`, which the worker owns, and leaves each finished or put back.
    Ending run(host::Handler& handler, Batch& batch, std::span<Item* const> items, Instant now);

    // Each abandons the call in progress, if there is one, and returns whether it did. After that
    // the worker touches no message again.
    bool abandon_if_overdue(Instant now);
    bool abandon_for_shutdown();

    // The start rule, for a message that the caller owns. Failing it makes the batch stale.
    [[nodiscard]] bool may_start(Batch& batch, const Item& item, Instant now) const;

    // Passes the durations of the runs so far to the metrics and to the range sizer.
    void report();

    [[nodiscard]] std::span<const host::Dispatch> messages() const override { return dispatches_; }
    bool settle(std::size_t index, const host::Verdict& verdict) override;
    void emit(std::size_t index, const std::string& stream, Message message) override;
    void heartbeat() override;
    [[nodiscard]] bool stop_requested() const override;

  private:
    // These need the lock.
    [[nodiscard]] bool unsettled(std::size_t index) const;
    void start_timing(Instant now);
    void end_timing(const Item& item, Instant now);
    void finish(std::size_t index, const host::Verdict& verdict, Instant now);
    void fail(std::string_view error, bool blame_first, Instant now);
    void put_back(bool alone);
    void time_out(bool abandoned, Instant now);
    void log_timeout(const Item& item, bool abandoned) const;
    void abandon();

    Instance& instance_;
    std::vector<host::Dispatch> dispatches_;
    std::atomic<Instant> deadline_;
    std::atomic<bool> abandoned_ = false;
    Batch* batch_ = nullptr;  // set before the handler is called

    std::mutex mutex_;
    host::Handler* handler_ = nullptr;  // during a call
    std::vector<Item*> items_;          // null once settled
    std::size_t first_unsettled_ = 0;
    std::multimap<std::size_t, Emitted> emits_;  // of the unsettled messages
    std::size_t emitted_bytes_ = 0;              // of their payloads
    Instant started_at_;                         // of the call, or of the last settle
    bool told_to_return_ = false;
    DurationHistogram durations_;
    std::uint64_t runs_ = 0;
};

}  // namespace weir::consumer
