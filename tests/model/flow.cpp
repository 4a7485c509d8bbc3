#include "model/flow.hpp"

#include <algorithm>

#include "model/leases.hpp"

namespace weir::test::model {

using backend::Queued;
using backend::TenantGate;

Flow::Flow(Stream& stream, Group& group, Time now, const backend::ExceptionClaim* request,
           Habits habits)
    : stream_(stream),
      group_(group),
      now_(now),
      request_(request),
      habits_(habits),
      keeper_(*this, group.spec.config, now) {}

std::optional<TenantGate> Flow::tenant(const std::string& name) {
    const TenantGate* found = find_in(group_.tenants, name);
    return found != nullptr ? std::optional(*found) : std::nullopt;
}

std::vector<TenantGate> Flow::tenants_in_turn(Time by, std::size_t max) {
    std::vector<TenantGate> found;
    for (const auto& [name, each] : group_.tenants) {
        if (each.turn_at <= by) {
            found.push_back(each);
        }
    }
    std::ranges::sort(found, {},
                      [](const TenantGate& each) { return std::pair(each.turn_at, each.place); });
    found.resize(std::min(found.size(), max));
    return found;
}

void Flow::put_tenant(const TenantGate& gate) { group_.tenants[gate.tenant] = gate; }

std::vector<Queued> Flow::first_queued(const std::string& name, std::size_t max) {
    std::vector<Queued> found;
    for (const auto& [id, entry] : group_.queue) {
        if (entry.tenant == name) {
            found.push_back({id, entry.priority, entry.attempts});
        }
    }
    std::ranges::stable_sort(found, std::greater(), &Queued::priority);
    found.resize(std::min(found.size(), max));
    return found;
}

void Flow::enqueue(const std::string& name, const Queued& message) {
    group_.queue.try_emplace(message.id, QueueEntry{name, message.priority, message.attempts});
}

void Flow::unqueue(const std::string& /*name*/, const Queued& message) {
    group_.queue.erase(message.id);
}

std::map<Token, std::size_t> Flow::live_leases() {
    std::map<Token, std::size_t> leases;
    for (const auto& [low, range] : group_.ranges) {
        if (range.expires_at > now_) {
            const auto ids = static_cast<std::size_t>(range.ids.high - low);
            leases[range.token] = range.pending ? range.pending->size() : ids;
        }
    }
    for (const auto& [id, row] : group_.exceptions) {
        if (row.inflight() && !row.due(now_)) {
            ++leases[row.token];
        }
    }
    return leases;
}

std::optional<Time> Flow::lease_end(MessageId id) {
    const Exception* row = find_in(group_.exceptions, id);
    return row != nullptr && row->inflight() && !row->due(now_) ? row->due_at : std::nullopt;
}

bool Flow::any_free_range() {
    return std::ranges::any_of(group_.ranges,
                               [&](const auto& range) { return range.second.expires_at <= now_; });
}

std::vector<backend::ClaimedRange> Flow::remove_free_ranges() {
    std::vector<backend::ClaimedRange> free;
    std::erase_if(group_.ranges, [&](const auto& entry) {
        const Range& range = entry.second;
        if (range.expires_at <= now_) {
            free.push_back({.ids = range.ids, .pending = range.pending});
        }
        return range.expires_at <= now_;
    });
    return free;
}

backend::Rows Flow::fields(IdRange ids) {
    std::vector<MessagePtr> messages;
    for (const auto& [id, message] : within(stream_.log, ids)) {
        messages.push_back(message);
    }
    return stream_.rows_of(std::move(messages));
}

Ids Flow::cancelled(IdRange ids) {
    Ids found;
    for (const auto& [name, job] : stream_.jobs) {
        if (name.group == group_.id && name.id > ids.low && name.id <= ids.high &&
            job.mark == JobMark::cancelled) {
            found.push_back(name.id);
        }
    }
    return found;
}

std::vector<backend::DueRow> Flow::choose_due(std::size_t max) {
    group_.arm(now_);
    backend::ExceptionClaim narrowed = *request_;
    narrowed.claim.messages_max = max;
    narrowed.followers = false;
    std::vector<backend::DueRow> due;
    for (const MessageId id : choose_rows(stream_, group_, narrowed, habits_, now_)) {
        const Exception& row = group_.exceptions.at(id);
        due.push_back({id, row.attempts, row.inflight()});
    }
    return due;
}

std::size_t Flow::lease_due(std::size_t max) {
    backend::ExceptionClaim narrowed = *request_;
    narrowed.claim.messages_max = max;
    const Ids chosen = choose_rows(stream_, group_, narrowed, habits_, now_);
    for (const MessageId id : chosen) {
        lease_row(id);
    }
    return chosen.size();
}

bool Flow::any_due() {
    return std::ranges::any_of(group_.exceptions,
                               [&](const auto& row) { return row.second.due(now_); });
}

void Flow::add_row(const backend::Row& message, Concurrency concurrency, Time due_at) {
    Exception& row = group_.exceptions[message.id];
    row.key = message.key;
    row.concurrency = concurrency;
    row.become(ExceptionState::ready, due_at, now_);
}

void Flow::make_ready(MessageId id, std::optional<Time> due_at) {
    Exception& row = group_.exceptions.at(id);
    row.become(ExceptionState::ready, due_at, row.updated_at);
}

void Flow::lease_row(MessageId id) { lease_exception(group_, id, request_->claim, now_); }

std::optional<std::size_t> Flow::lease_queued(const Queued& message) {
    Exception& row = group_.exceptions[message.id];
    if (row.state != ExceptionState::ready || row.due_at) {
        return std::nullopt;
    }
    if (row.restricted() &&
        blocked(message.id, row, keys_of(stream_, group_, group_.claimed, now_)[row.key])) {
        defer_exception(stream_, group_, message.id, request_->log_deferrals, now_);
        return std::nullopt;
    }
    lease_row(message.id);
    return stream_.log.at(message.id)->large_bytes();
}

}  // namespace weir::test::model
