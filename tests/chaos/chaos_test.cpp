// One fault of each kind. `make chaos` deals many more.
#include <algorithm>
#include <functional>

#include "chaos/harness/faults.hpp"
#include "chaos/harness/verdict.hpp"
#include "support/catch.hpp"

using namespace weir;
using namespace weir::chaos;

namespace {

using Kind = Note::Kind;

template <typename Range, typename Wanted>
auto& first_of(Range& range, Wanted wanted) {
    const auto found = std::ranges::find_if(range, wanted);
    REQUIRE(found != range.end());
    return *found;
}

// The first that a producer of its own offered with at least one other.
Note& batch(Evidence& evidence, Kind kind) {
    return first_of(evidence.notes, [&](const Note& note) {
        return note.kind == kind && note.count > 1 &&
               std::ranges::count(evidence.jobs, note.serial, &Stored::serial) == 1;
    });
}

Note& answer(Evidence& evidence) {
    return first_of(evidence.notes, [](const Note& note) {
        return note.kind == Kind::acknowledged && note.message_id != 0;
    });
}

// The end of a timely run that succeeded.
Note success(const Evidence& evidence, GroupName group) {
    return first_of(evidence.notes, [&](const Note& note) {
        return note.kind == Kind::succeeded && note.group == group && note.timely &&
               note.at > note.started_at + 1;
    });
}

void run_again(Evidence& evidence, GroupName group, Stamp later_by) {
    Note again = success(evidence, group);
    again.at = again.started_at += later_by;
    evidence.notes.push_back(again);
}

constexpr Stamp hour = 3'600'000'000;

// For each rule, a change to the evidence that breaks it.
const std::vector<std::pair<std::string, std::function<void(Evidence&)>>> forgeries{
    {"a message is stored once", [](Evidence& e) { e.jobs.push_back(e.jobs.front()); }},
    {"only what was produced is stored", [](Evidence& e) { e.jobs.back().serial = -1; }},
    {"a batch is stored whole or not at all",
     [](Evidence& e) {
         const Serial serial = batch(e, Kind::offered).serial;
         std::erase_if(e.jobs, [&](const Stored& job) { return job.serial == serial; });
     }},
    {"a message commits with its transaction",
     [](Evidence& e) { e.orders.erase(batch(e, Kind::offered_in_sql).serial); }},
    {"nothing rolled back or refused is stored",
     [](Evidence& e) { batch(e, Kind::offered).kind = Kind::withdrawn; }},
    {"an acknowledged message is stored, under its id",
     [](Evidence& e) { ++answer(e).message_id; }},
    {"a repeat is reported as a duplicate", [](Evidence& e) { e.notes.push_back(answer(e)); }},
    {"a producer's messages keep their order", [](Evidence& e) { std::ranges::reverse(e.notes); }},
    {"a success emits once, and a failure never",
     [](Evidence& e) { e.echoes.push_back(e.echoes.front()); }},
    {"each occurrence fires once", [](Evidence& e) { e.schedules.at("tick").fired.pop_back(); }},
    {"a group gets only its stored messages, intact",
     [](Evidence& e) {
         first_of(e.notes, [](const Note& note) {
             return note.kind == Kind::started && note.group == GroupName::all;
         }).damaged = true;
     }},
    {"just those scripted to fail are dead",
     [](Evidence& e) { e.dead.emplace(GroupName::echoes, e.echoes.front().id); }},
    {"every other message succeeds",
     [](Evidence& e) { e.recorded.erase({GroupName::echoes, e.echoes.front().id}); }},
    {"each attempt is recorded once",
     [](Evidence& e) {
         auto& log = e.recorded.at({GroupName::echoes, e.echoes.front().id});
         log.push_back(log.back());
     }},
    {"a recorded attempt never runs again",
     [](Evidence& e) { run_again(e, GroupName::all, hour); }},
    {"an attempt runs twice only if its lease was lost",
     [](Evidence& e) { run_again(e, GroupName::all, 1); }},
    {"an ordered key keeps its order", [](Evidence& e) { run_again(e, GroupName::ordered, hour); }},
    {"a key has one run at a time", [](Evidence& e) { run_again(e, GroupName::exclusive, 1); }},
};

}  // namespace

TEST_CASE("every promise holds through a fault of each kind, and each check can fail") {
    constexpr std::uint64_t seed = 1;
    Cluster cluster(GENERATE(from_range(test::both_engines())), seed);
    deal_faults(cluster, seed, {});
    const Evidence evidence = cluster.finish();
    REQUIRE(judge(evidence).complaints() == "");

    for (const auto& [rule, forge] : forgeries) {
        INFO(rule);
        Evidence forged = evidence;
        forge(forged);
        CHECK(judge(forged).breaches.contains(rule));
    }
}
