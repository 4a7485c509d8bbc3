// A group of the model, as a Gatekeeper needs it.
#pragma once

#include <weir/backend/gatekeeper.hpp>

#include "model/tables.hpp"

namespace weir::test::model {

class Flow final : private backend::GateStore {
  public:
    // `request` is the claim that it leases under, if there is one.
    Flow(Stream& stream, Group& group, Time now, const backend::ExceptionClaim* request = nullptr,
         Habits habits = {});

    backend::Gatekeeper* operator->() { return &keeper_; }

  private:
    std::optional<backend::GroupGate> gate() override { return group_.gate; }
    void put_gate(const backend::GroupGate& gate) override { group_.gate = gate; }
    void remove_gate() override { group_.gate.reset(); }
    std::optional<backend::TenantGate> tenant(const std::string& name) override;
    std::vector<backend::TenantGate> tenants_in_turn(Time by, std::size_t max) override;
    void put_tenant(const backend::TenantGate& gate) override;
    void remove_tenant(const std::string& name) override { group_.tenants.erase(name); }
    std::vector<backend::Queued> first_queued(const std::string& name, std::size_t max) override;
    void enqueue(const std::string& name, const backend::Queued& message) override;
    void unqueue(const std::string& name, const backend::Queued& message) override;
    std::int64_t queued() override { return std::ssize(group_.queue); }
    std::map<Token, std::size_t> live_leases() override;
    std::optional<Time> lease_end(MessageId id) override;
    IdRange unclaimed() override { return {group_.claimed, stream_.info.head}; }
    void set_claimed(MessageId id) override { group_.claimed = id; }
    bool any_free_range() override;
    std::vector<backend::ClaimedRange> remove_free_ranges() override;
    backend::Rows fields(IdRange ids) override;
    Ids cancelled(IdRange ids) override;
    std::vector<backend::DueRow> choose_due(std::size_t max) override;
    std::size_t lease_due(std::size_t max) override;
    bool any_due() override;
    void add_row(const backend::Row& message, Concurrency concurrency, Time due_at) override;
    void make_ready(MessageId id, std::optional<Time> due_at) override;
    void lease_row(MessageId id) override;
    std::optional<std::size_t> lease_queued(const backend::Queued& message) override;

    Stream& stream_;
    Group& group_;
    Time now_;
    const backend::ExceptionClaim* request_;
    Habits habits_;
    backend::Gatekeeper keeper_;
};

}  // namespace weir::test::model
