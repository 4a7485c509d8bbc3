// The tables of schema/flow.sql, as a Gatekeeper needs them.
#pragma once

#include <weir/backend/gatekeeper.hpp>

#include "store/keys.hpp"
#include "store/tally.hpp"

namespace weir::sqlite {

class Flow final : private GateStore {
  public:
    // `request` is the claim that it leases under, if there is one.
    Flow(Transaction& tx, const Cursor& cursor, const ExceptionClaim* request = nullptr);

    Gatekeeper* operator->() { return &keeper_; }

    // As Gatekeeper::lease_exceptions, and then stores the counts that this has changed.
    void lease_exceptions();

  private:
    std::optional<GroupGate> gate() override;
    void put_gate(const GroupGate& gate) override;
    void remove_gate() override;
    std::optional<TenantGate> tenant(const std::string& name) override;
    std::vector<TenantGate> tenants_in_turn(Time by, std::size_t max) override;
    void put_tenant(const TenantGate& gate) override;
    void remove_tenant(const std::string& name) override;
    std::vector<Queued> first_queued(const std::string& name, std::size_t max) override;
    void enqueue(const std::string& name, const Queued& message) override;
    void unqueue(const std::string& name, const Queued& message) override;
    std::int64_t queued() override;
    std::map<Token, std::size_t> live_leases() override;
    std::optional<Time> lease_end(MessageId id) override;
    IdRange unclaimed() override { return {cursor_.claimed, cursor_.head}; }
    void set_claimed(MessageId id) override;
    bool any_free_range() override;
    std::vector<ClaimedRange> remove_free_ranges() override;
    Rows fields(IdRange ids) override;
    std::vector<MessageId> cancelled(IdRange ids) override;
    std::vector<DueRow> choose_due(std::size_t max) override;
    std::size_t lease_due(std::size_t max) override;
    bool any_due() override;
    void add_row(const Row& message, Concurrency concurrency, Time due_at) override;
    void make_ready(MessageId id, std::optional<Time> due_at) override;
    void lease_row(MessageId id) override;
    std::optional<std::size_t> lease_queued(const Queued& message) override;

    // Counts a row's change of state, and notes its key for arming. `due_at` is for a ready row.
    void note_change(MessageId id, ExceptionState next, std::optional<Time> due_at = {});
    void arm_changed();
    Keys& keys();

    Transaction& tx_;
    Cursor cursor_;
    const ExceptionClaim* request_;
    GroupConfig config_;
    ExceptionTally tally_;
    KeySet changed_;
    std::optional<Keys> keys_;
    std::int64_t queued_change_ = 0;
    Gatekeeper keeper_;
};

// Tells the gates of a record or a settle that is applied.
void tell_gates(Transaction& tx, const Cursor& cursor, const Results& results);

// Removes the queued messages within `ids` that have, or don't have, an exception row.
void remove_queued(Transaction& tx, GroupId group, bool have_rows, IdRange ids);

// Removes those within `ids` that have no exception row, and that the log no longer has.
void remove_queued_of_gone(Transaction& tx, StreamId stream, GroupId group, IdRange ids);

// The lowest id in the queue that has had no attempt, or with `tried_too` the lowest of all.
[[nodiscard]] std::optional<MessageId> lowest_queued(Transaction& tx, GroupId group,
                                                     bool tried_too);

}  // namespace weir::sqlite
