// All that the checks see of a run: the notes, the runners' ends and logs, and the views.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <weir/client.hpp>
#include <weir/groups.hpp>
#include <weir/system.hpp>

#include "chaos/note.hpp"
#include "support/test_database.hpp"

namespace weir::chaos {

// A runner's word that it gave up the ids (low, high] of a group.
struct Loss {
    GroupName group{};
    MessageId low = 0;
    MessageId high = 0;
    bool handed_back = false;  // so another runner needn't wait for the lease to end
};

struct ProcessEnd {
    bool killed = false;
    std::optional<Stamp> asked_to_stop_at{};
    std::vector<Loss> losses{};
};

struct Stored {
    MessageId id = 0;
    Serial serial = 0;
};

struct Compacted {
    Stored message{};
    std::string key{};
    bool superseded = false;
};

// The ids (low, high] of `routed` were claimed and committed while its group had one filter.
struct FilterSpell {
    bool wide = false;
    MessageId low = 0;
    MessageId high = 0;
};

// What a command did to the format of the tables.
struct MigrationStep {
    enum class Kind : std::uint8_t {
        created,  // by this build
        created_by_release_1,
        interrupted_up,  // it was killed, or a fault made it fail
        up,
        early_finish,        // while a runner of release 1 was live
        interrupted_finish,  // or refused, until the row of a runner that was killed had gone
        finish,
    };

    Kind kind{};
    TablesVersion after{};
    std::string errors{};  // the command's stderr
};

// A row of the delivery log that ends an attempt.
struct Recorded {
    std::int32_t attempt = 0;
    DeliveryEvent event{};
    Stamp at = 0;
};

using Delivery = std::pair<GroupName, MessageId>;

// What the harness did to one flow.
struct FlowOrders {
    Stamp signalled_at = 0;  // by when its signal was stored, if the client sent one
    std::optional<CancelStatus>
        cancel{};  // the last answer to its cancel, which came by `cancelled_at`
    Stamp cancelled_at = 0;
    bool was_stopping = false;  // an earlier answer said so
};

// A flow or a part, as its group has left it.
struct StoredJob {
    Serial serial = 0;
    std::string state{};
    JobInfo info{};
};

struct Occurrences {
    Stamp first = 0;             // the first that was due
    Stamp next = 0;              // the first that had not fired at the end
    std::vector<Stamp> fired{};  // in id order
};

struct Evidence {
    std::vector<Note> notes;
    std::map<std::int32_t, ProcessEnd> ends;
    std::map<std::string, std::int64_t> warnings;  // how often runners logged each code
    std::vector<std::string> mishaps;              // a process ended unasked, or work stood still

    std::vector<Stored> jobs;  // in id order
    std::vector<Stored> echoes;
    std::vector<Stored> unexpired;  // what retention has left of `expiring`
    std::vector<Compacted> compacted;
    std::vector<Stored> routed;
    std::set<Serial> orders;  // the application's own rows
    std::map<Delivery, std::vector<Recorded>> recorded;
    std::set<Delivery> dead;
    std::set<Delivery> filtered;  // a changed filter turned these away while they waited
    std::map<std::string, Occurrences> schedules;

    std::map<GroupName, std::vector<Stored>> controlled;  // the streams of groups with flow control
    bool has_workers = false;                             // and so the groups that they pull
    std::int64_t switches = 0;                            // of the flow control of `switched`
    Stamp healed_at = 0;                                  // no fault was active from then on
    std::map<GroupName, FlowStatus> flow_at_end;          // once no lease was left

    std::map<MessageId, FlowOrders> flow_orders;
    std::map<Delivery, StoredJob> flow_jobs;

    MessageId expiry_awaited_to = 0;  // the head of `expiring` when the wait for retention began
    std::vector<FilterSpell> filter_spells;
    std::vector<MigrationStep> migration;
};

// A note as one line of text.
[[nodiscard]] std::string describe(const Note& note);

// Such as "message 7 in group all".
[[nodiscard]] std::string describe(const Delivery& delivery);

// Fills in what the views show.
void read_views(const test::TestDatabase& database, Evidence& evidence);

// Completes the flows and parts that `read_views` has found.
void read_jobs(const Client& client, Evidence& evidence);

}  // namespace weir::chaos

template <>
struct weir::Words<weir::chaos::MigrationStep::Kind> {
    static constexpr std::array all{
        "created", "created by release 1", "up interrupted",
        "up",      "finish tried early",   "finish interrupted or refused",
        "finish"};
};
