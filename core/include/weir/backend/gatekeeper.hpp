// Flow control for a backend whose transactions run in this process. It supplies a GateStore, and
// the Gatekeeper does the rest. A backend whose logic is in its server follows the same steps.
#pragma once

#include <map>
#include <set>

#include <weir/backend/consuming.hpp>
#include <weir/backend/gates.hpp>

namespace weir::backend {

// How much one claim takes in, and how many in a row may do nothing else.
inline constexpr MessageId intake_ids_max = 50'000;
inline constexpr std::size_t intake_rows_max = 5'000;
inline constexpr std::int32_t claims_behind_max = 40;

// One message in a tenant's queue.
struct Queued {
    MessageId id = 0;
    std::int32_t priority = 0;
    std::optional<std::int32_t> attempts{};  // set if it has an exception row
};

// A row that is due and not blocked.
struct DueRow {
    MessageId id = 0;
    std::int32_t attempts = 0;
    bool expired = false;  // it is inflight
};

// One group's tables, within a transaction. What it leases goes under the claim in hand.
class GateStore {
  public:
    virtual ~GateStore() = default;

    [[nodiscard]] virtual std::optional<GroupGate> gate() = 0;
    virtual void put_gate(const GroupGate& gate) = 0;
    virtual void remove_gate() = 0;

    [[nodiscard]] virtual std::optional<TenantGate> tenant(const std::string& name) = 0;
    [[nodiscard]] virtual std::vector<TenantGate> tenants_in_turn(Time by, std::size_t max) = 0;
    virtual void put_tenant(const TenantGate& gate) = 0;
    virtual void remove_tenant(const std::string& name) = 0;

    // A tenant's queue, the highest priority first and then by id. It has no message twice.
    [[nodiscard]] virtual std::vector<Queued> first_queued(const std::string& name,
                                                           std::size_t max) = 0;
    virtual void enqueue(const std::string& name, const Queued& message) = 0;
    virtual void unqueue(const std::string& name, const Queued& message) = 0;
    [[nodiscard]] virtual std::int64_t queued() = 0;

    // Of the leases that have not run out: how many messages each holds, and when a row's ends.
    [[nodiscard]] virtual std::map<Token, std::size_t> live_leases() = 0;
    [[nodiscard]] virtual std::optional<Time> lease_end(MessageId id) = 0;

    // The ids above the cursor, and a move of it.
    [[nodiscard]] virtual IdRange unclaimed() = 0;
    virtual void set_claimed(MessageId id) = 0;

    // The ranges that have no live owner. The second removes them, and gives their pending ids.
    [[nodiscard]] virtual bool any_free_range() = 0;
    [[nodiscard]] virtual std::vector<ClaimedRange> remove_free_ranges() = 0;

    // The messages in `ids`, which need have no payload and no headers.
    [[nodiscard]] virtual Rows fields(IdRange ids) = 0;

    // Those in `ids` whose jobs have the mark `cancelled`, in order.
    [[nodiscard]] virtual std::vector<MessageId> cancelled(IdRange ids) = 0;

    // Chooses as claim_exceptions does with no followers, and defers what it passes over. The first
    // leases nothing. The second leases what it chooses, with followers, and counts that.
    [[nodiscard]] virtual std::vector<DueRow> choose_due(std::size_t max) = 0;
    [[nodiscard]] virtual std::size_t lease_due(std::size_t max) = 0;
    [[nodiscard]] virtual bool any_due() = 0;

    // The first adds a ready row. The second makes a stored row ready, and due if `due_at` is set.
    virtual void add_row(const Row& message, Concurrency concurrency, Time due_at) = 0;
    virtual void make_ready(MessageId id, std::optional<Time> due_at) = 0;

    // The first leases a row that was chosen. The second leases a message that has just left the
    // queue, and gives what it counts toward the cap on bytes. It gives nothing if the message is
    // gone, or its row is no longer queued, or is blocked and so has been deferred.
    virtual void lease_row(MessageId id) = 0;
    [[nodiscard]] virtual std::optional<std::size_t> lease_queued(const Queued& message) = 0;
};

// One transaction's dealings with a group's gates. Each call that changes them saves them.
class Gatekeeper {
  public:
    // The claims of a group that has no gate need none of this.
    Gatekeeper(GateStore& store, const GroupConfig& config, Time now);

    // After a declaration, a rewind or a correction of the clock: has every gate looked at again.
    void configure();

    void pause(const Pause& what);

    // For a record or a settle that is applied.
    void hear(const Results& results);

    // For a claim of a range. The first says how many ids it may take, and the second charges the
    // gate for what it took.
    [[nodiscard]] std::size_t admit_range(const Claim& claim);
    [[nodiscard]] std::optional<ClaimedRange> finish_range(const Claim& claim,
                                                           std::optional<ClaimedRange> range);

    // For a claim of exceptions. The first chooses and leases the rows. The second completes the
    // answer, once that has those rows and the rest that a group with no gate gives.
    void lease_exceptions(const ExceptionClaim& request);
    void finish_exceptions(ClaimedExceptions& claimed);

    // The id above which a rewind skips forward, and what a rewind leaves of that.
    [[nodiscard]] MessageId reached();
    void rewound(MessageId next_id);

    // All but `queued_to`.
    [[nodiscard]] FlowStatus status();

    // For `drained`: whether a tenant has messages queued, and isn't paused for good.
    [[nodiscard]] bool awaits_queue();

    // Whether the clock has gone back since the gates were written.
    [[nodiscard]] bool written_ahead() const;

  private:
    // The group's gate: gatekeeper.cpp.
    [[nodiscard]] bool queues() const;
    [[nodiscard]] std::vector<LiveGrant> live_grants();
    void admit(const Claim& claim, bool has_work);
    void note_waiter(const Demand& demand);
    void charge(const Claim& claim, std::size_t leased);
    void note_opening(Gate& gate, const Opening& opening, const std::string& name);
    void lease_trial();
    void save();

    // Taking messages in: intake.cpp.
    [[nodiscard]] bool take_in_ids();
    [[nodiscard]] MessageId take_in(IdRange ids,
                                    const std::optional<std::vector<MessageId>>& pending,
                                    std::size_t rows_max);
    [[nodiscard]] bool take_in_rows(std::vector<MessageId>& expired);
    void enqueue(const std::string& name, const Queued& message);

    // The tenants: turns.cpp.
    [[nodiscard]] TenantGate find_tenant(const std::string& name);
    [[nodiscard]] Opening open_tenant(TenantGate& gate, std::vector<Time>& lease_ends);
    void note_start(TenantGate& gate, const Opening& opening, MessageId id);
    void schedule(TenantGate& gate);
    void serve();
    void serve_tenant(TenantGate& gate, std::size_t share);
    [[nodiscard]] std::vector<Queued> least_tried(const std::string& name, const Gate& gate);
    [[nodiscard]] bool has_room() const;
    void lease_suspect();
    void hear_of_tenant(const GateNews& news);
    void note_leased(MessageId id);

    GateStore& store_;
    const GroupConfig& config_;
    const GateRules rules_;
    const GateRules tenant_rules_;
    const Time now_;
    std::optional<GroupGate> stored_;
    GroupGate gate_;

    // The claim in hand.
    Grant grant_;
    bool admitted_ = false;
    bool trial_ = false;
    bool unfinished_ = false;  // it has left work that another claim can do at once
    std::size_t leased_ = 0;
    std::size_t bytes_ = 0;
    std::size_t passed_over_ = 0;
    std::map<MessageId, Trial> trials_;
    std::set<std::string> known_queued_;  // tenants
};

}  // namespace weir::backend
