// All that the checks see of a run: the notes, the runners' ends and logs, and the views.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <weir/groups.hpp>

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
    std::vector<Loss> losses{};
};

struct Stored {
    MessageId id = 0;
    Serial serial = 0;
};

// A row of the delivery log that ends an attempt.
struct Recorded {
    std::int32_t attempt = 0;
    DeliveryEvent event{};
    Stamp at = 0;
};

using Delivery = std::pair<GroupName, MessageId>;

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
    std::set<Serial> orders;  // the application's own rows
    std::map<Delivery, std::vector<Recorded>> recorded;
    std::set<Delivery> dead;
    std::map<std::string, Occurrences> schedules;
};

// Fills in what the views show.
void read_views(const test::TestDatabase& database, Evidence& evidence);

}  // namespace weir::chaos
