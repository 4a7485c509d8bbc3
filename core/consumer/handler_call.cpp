#include "consumer/handler_call.hpp"

#include <fmt/core.h>

#include <weir/text.hpp>

#include "base/retry.hpp"
#include "client/producer/producer.hpp"
#include "client/session.hpp"
#include "consumer/codes.hpp"

namespace weir::consumer {
namespace {

Duration to_milliseconds(Duration duration) {
    return std::chrono::floor<std::chrono::milliseconds>(duration);
}

}  // namespace

HandlerCall::Ending HandlerCall::run(host::Handler& handler, Batch& batch,
                                     std::span<Item* const> items, Instant now) {
    dispatches_.clear();
    for (const Item* item : items) {
        dispatches_.push_back({item->row, item->standing.attempts + 1, item->options->timeout});
    }
    std::unique_lock lock(mutex_);
    batch_ = &batch;
    handler_ = &handler;
    items_.assign(items.begin(), items.end());
    first_unsettled_ = 0;
    told_to_return_ = false;
    start_timing(now);
    lock.unlock();

    std::optional<std::string> crash;
    try {
        handler.handle(*this);
    } catch (...) {
        crash = current_error().problem();
    }

    lock.lock();
    if (abandoned_) {
        return Ending::abandoned;
    }
    handler_ = nullptr;
    if (first_unsettled_ < items_.size()) {
        now = steady_now();
        if (batch.lost || (told_to_return_ && now < deadline_.load())) {
            put_back(false);
        } else if (crash) {
            const host::Dispatch& first = dispatches_[first_unsettled_];
            instance_.logger(batch.claim.kind)
                .event(codes::handler_crashed,
                       {instance_.group.name, instance_.group.stream_id, first.row->id,
                        first.attempt, to_storable_text(*crash, limits::error_text_bytes_max)});
            fail(*crash, instance_.factory->info().in_order, now);
        } else if (now >= deadline_.load()) {
            time_out(false, now);
        } else {
            fail("the handler returned without settling the message", false, now);
        }
    }
    return crash ? Ending::crashed : Ending::returned;
}

bool HandlerCall::may_start(Batch& batch, const Item& item, Instant now) const {
    const LeaseBudget& budget = batch.policy->budget();
    const Instant lease_end = batch.lease_end;
    if (budget.may_start(now, item.options->timeout, lease_end)) {
        return true;
    }
    if (!batch.stale.exchange(true) && batch.claim.kind == Kind::range) {
        const backend::IdRange ids = batch.ids();
        instance_.logger(Kind::range)
            .event(codes::range_stale,
                   {instance_.group.name, instance_.group.stream_id, ids.low, ids.high,
                    item.row->id, to_milliseconds(std::max(between(now, lease_end), Duration())),
                    item.options->timeout, budget.timeout_grace, budget.record_margin});
    }
    return false;
}

bool HandlerCall::settle(std::size_t index, const host::Verdict& verdict) {
    const Instant now = steady_now();
    const std::scoped_lock lock(mutex_);
    if (handler_ == nullptr) {
        return false;
    }
    if (unsettled(index)) {
        const bool overdue = now >= deadline_.load();
        if (overdue && verdict.outcome == host::Outcome::retry) {
            // A handler that obeys the stop request seldom knows why it came.
            log_timeout(*items_[index], false);
            const std::string error = fmt::format("timed out after {}{}{}",
                                                  format_duration(items_[index]->options->timeout),
                                                  verdict.error.empty() ? "" : ": ", verdict.error);
            finish(index, {.outcome = verdict.outcome, .error = error}, now);
        } else {
            finish(index, verdict, now);
        }
        if (first_unsettled_ < items_.size()) {
            // Once told to return, it gets no more time: the lease may not cover any.
            told_to_return_ = told_to_return_ || instance_.queue.stopping() || batch_->lost ||
                              batch_->stale || !may_start(*batch_, *items_[first_unsettled_], now);
            started_at_ = now;
            if (!told_to_return_) {
                start_timing(now);
            }
        }
    }
    return !told_to_return_;
}

void HandlerCall::emit(std::size_t index, const std::string& stream, Message message) {
    const Context context{.stop = instance_.abort.get_token(), .deadline = deadline_};
    const MessageView view{message.payload, &message.fields};
    const StreamId id = retrying(context, [&] {
        return instance_.site.client.session()->producer().check(context, stream, {&view, 1});
    });
    const std::scoped_lock lock(mutex_);
    if (abandoned_) {
        return;
    }
    if (handler_ == nullptr || !unsettled(index)) {
        throw Error(codes::invalid_argument, "a message can emit only until it is settled");
    }
    Emitted emitted{id, std::move(message)};
    if (emits_.size() >= limits::batch_messages_max ||
        emitted_bytes_ + emitted.bytes() > limits::batch_bytes_max) {
        throw Error(codes::payload_too_large,
                    fmt::format("a call can emit at most {} messages and {} bytes",
                                limits::batch_messages_max, limits::batch_bytes_max));
    }
    emitted_bytes_ += emitted.bytes();
    emits_.emplace(index, std::move(emitted));
}

void HandlerCall::heartbeat() {
    const Instant now = steady_now();
    const std::scoped_lock lock(mutex_);
    if (handler_ != nullptr && first_unsettled_ < items_.size()) {
        const Instant renewed = batch_->policy->budget().deadline_after_heartbeat(
            now, items_[first_unsettled_]->options->timeout, batch_->lease_end);
        deadline_ = std::max(deadline_.load(), renewed);
    }
}

bool HandlerCall::stop_requested() const {
    return abandoned_ || batch_->lost || steady_now() >= deadline_.load();
}

bool HandlerCall::abandon_if_overdue(Instant now) {
    const std::scoped_lock lock(mutex_);
    if (handler_ == nullptr || now < deadline_.load() + instance_.tuning.timeout_grace) {
        return false;
    }
    abandon();
    if (first_unsettled_ < items_.size()) {
        time_out(true, now);
    }
    return true;
}

bool HandlerCall::abandon_for_shutdown() {
    const std::scoped_lock lock(mutex_);
    if (handler_ == nullptr) {
        return false;
    }
    abandon();
    if (first_unsettled_ < items_.size()) {
        const host::Dispatch& first = dispatches_[first_unsettled_];
        instance_.logger(batch_->claim.kind)
            .event(codes::shutdown_timed_out,
                   {instance_.group.name, instance_.group.stream_id, first.row->id, first.attempt});
        put_back(false);
    }
    return true;
}

void HandlerCall::report() {
    std::unique_lock lock(mutex_);
    const DurationHistogram durations = std::exchange(durations_, {});
    const std::uint64_t runs = std::exchange(runs_, 0);
    lock.unlock();
    if (runs > 0) {
        instance_.count(durations);
        instance_.queue.observe(runs, durations.sum);
    }
}

bool HandlerCall::unsettled(std::size_t index) const {
    return index < items_.size() && items_[index] != nullptr;
}

void HandlerCall::start_timing(Instant now) {
    started_at_ = now;
    deadline_.store(now + items_[first_unsettled_]->options->timeout, std::memory_order_relaxed);
}

void HandlerCall::end_timing(const Item& item, Instant now) {
    durations_.add(now - started_at_);
    ++runs_;
    batch_->progress_at.store(now, std::memory_order_relaxed);
    const Duration threshold = instance_.tuning.slow_dispatch_threshold;
    if (threshold > Duration::zero() && now - started_at_ > threshold) {
        instance_.logger(batch_->claim.kind)
            .event(codes::slow_dispatch,
                   {instance_.group.name, instance_.group.stream_id, item.row->id,
                    item.standing.attempts + 1,
                    Duration(std::chrono::ceil<std::chrono::milliseconds>(now - started_at_)),
                    threshold});
    }
}

void HandlerCall::finish(std::size_t index, const host::Verdict& verdict, Instant now) {
    Item& item = *std::exchange(items_[index], nullptr);
    while (first_unsettled_ < items_.size() && items_[first_unsettled_] == nullptr) {
        ++first_unsettled_;
    }
    end_timing(item, now);

    const bool succeeded = verdict.outcome == host::Outcome::ok;
    std::unique_ptr<Finish> detail;
    if (!succeeded || !emits_.empty()) {
        detail = std::make_unique<Finish>(
            Finish{after_run(verdict, item.standing, *item.options, random_fraction()), now});
        const auto [first, last] = emits_.equal_range(index);
        for (auto emitted = first; emitted != last; ++emitted) {
            emitted_bytes_ -= emitted->second.bytes();
            if (succeeded) {
                detail->emits.push_back(std::move(emitted->second));
            }
        }
        emits_.erase(first, last);
    }
    batch_->finish(item, std::move(detail));
}

void HandlerCall::fail(std::string_view error, bool blame_first, Instant now) {
    if (blame_first || items_.size() == 1) {
        finish(first_unsettled_, {.outcome = host::Outcome::retry, .error = error}, now);
    }
    put_back(true);
}

void HandlerCall::put_back(bool alone) {
    for (Item*& item : items_) {
        if (item != nullptr) {
            item->alone |= alone;
            batch_->put_back(*std::exchange(item, nullptr));
        }
    }
    first_unsettled_ = items_.size();
    emits_.clear();
    emitted_bytes_ = 0;
    instance_.queue.work_was_put_back();
}

void HandlerCall::time_out(bool abandoned, Instant now) {
    const Item& first = *items_[first_unsettled_];
    log_timeout(first, abandoned);
    fail("timed out after " + format_duration(first.options->timeout),
         instance_.factory->info().in_order && !told_to_return_, now);
}

void HandlerCall::log_timeout(const Item& item, bool abandoned) const {
    instance_.logger(batch_->claim.kind)
        .event(codes::handler_timed_out,
               {instance_.group.name, instance_.group.stream_id, item.row->id,
                item.standing.attempts + 1, item.options->timeout, abandoned});
}

void HandlerCall::abandon() {
    abandoned_ = true;
    std::exchange(handler_, nullptr)->kill();
    instance_.count({.abandoned = 1});
}

}  // namespace weir::consumer
