// One fault of each kind. `make chaos` deals many more.
#include <algorithm>
#include <filesystem>
#include <functional>

#include "chaos/flow_script.hpp"
#include "chaos/harness/faults.hpp"
#include "chaos/harness/verdict.hpp"
#include "support/catch.hpp"

using namespace weir;
using namespace weir::chaos;

namespace {

using Kind = Note::Kind;

constexpr Stamp hour = 3'600'000'000;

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
        return note.kind == Kind::acknowledged && note.message_id != 0 &&
               note.stream == StreamName::jobs && !note.forked;
    });
}

// The end of a timely run that succeeded.
Note success(const Evidence& evidence, GroupName group) {
    return first_of(evidence.notes, [&](const Note& note) {
        return note.kind == Kind::succeeded && note.group == group && note.timely &&
               note.at > note.started_at + 1;
    });
}

void run_again(Evidence& evidence, Note run, Stamp later_by) {
    run.at = run.started_at += later_by;
    evidence.notes.push_back(run);
}

void run_again(Evidence& evidence, GroupName group, Stamp later_by) {
    run_again(evidence, success(evidence, group), later_by);
}

void forget_runs(Evidence& evidence, const Delivery& delivery) {
    std::erase_if(evidence.notes, [&](const Note& note) {
        return note.of_run() && Delivery{note.group, note.message_id} == delivery;
    });
    evidence.recorded.erase(delivery);
    evidence.dead.erase(delivery);
    evidence.filtered.erase(delivery);
}

void invent_run(Evidence& evidence, GroupName group, const Stored& message) {
    evidence.notes.push_back({.kind = Kind::started,
                              .group = group,
                              .attempt = 1,
                              .serial = message.serial,
                              .message_id = message.id});
}

// Adds timely runs of one tenant's messages, which all start at the same moment.
void crowd(Evidence& evidence, GroupName group, int runs) {
    Note run = success(evidence, group);
    run.at += hour;
    run.started_at += hour;
    for (int i = 0; i < runs; ++i) {
        ++run.message_id;
        evidence.notes.push_back(run);
    }
}

// Adds such runs for three seconds, evenly spaced.
void hurry(Evidence& evidence, GroupName group, int per_second) {
    Note run = success(evidence, group);
    run.started_at += hour;
    for (int i = 0; i < 3 * per_second; ++i) {
        ++run.message_id;
        run.at = run.started_at += 1'000'000 / per_second;
        evidence.notes.push_back(run);
    }
}

// The end of a timely run of `switched` that succeeded, and that a later one of its key followed.
Note followed_success(const Evidence& evidence) {
    return first_of(evidence.notes, [&](const Note& note) {
        const auto follows = [&](const Stored& later) {
            return later.id > note.message_id && key_of(later.serial) == key_of(note.serial);
        };
        return note.kind == Kind::succeeded && note.group == GroupName::switched && note.timely &&
               note.at > note.started_at + 1 && !key_of(note.serial).empty() &&
               std::ranges::any_of(evidence.controlled.at(note.group), follows);
    });
}

// A flow that succeeded, and that had parts.
StoredJob& done_flow(Evidence& evidence) {
    return first_of(evidence.flow_jobs,
                    [](const auto& entry) {
                        const auto& [delivery, job] = entry;
                        return delivery.first == GroupName::flows && job.state == "done" &&
                               plan_of(job.serial).parts > 0;
                    })
        .second;
}

void drop_step(StoredJob& job, std::string_view name) {
    std::erase_if(job.info.steps, [&](const StoredStep& step) { return step.name == name; });
}

Note& step_returned(Evidence& evidence) {
    return first_of(evidence.notes,
                    [](const Note& note) { return note.kind == Kind::step_returned; });
}

// The first message with the wide routing key that was claimed under one kind of filter.
Stored wide_message(const Evidence& evidence, bool under_wide_filter) {
    return first_of(evidence.routed, [&](const Stored& message) {
        return needs_wide_filter(message.serial) &&
               std::ranges::any_of(evidence.filter_spells, [&](const FilterSpell& spell) {
                   return spell.wide == under_wide_filter && spell.low < message.id &&
                          message.id <= spell.high;
               });
    });
}

// A message with an id that no stream reaches, and a serial of a lane that no producer has.
Stored invented(bool (*wanted)(Serial)) {
    Serial serial = lane_length;
    while (!wanted(serial)) {
        ++serial;
    }
    return {.id = lane_length, .serial = serial};
}

using Step = MigrationStep::Kind;

// This test has no release 1, so the forgeries of an upgrade start from this sound one.
const std::vector<MigrationStep> sound_upgrade{{Step::created_by_release_1, {1, 1}},
                                               {Step::interrupted_up, {1, 1}},
                                               {Step::interrupted_up, {format_version, 1}},
                                               {Step::up, {format_version, 1}},
                                               {Step::early_finish, {format_version, 1}, "SQL0206"},
                                               {Step::interrupted_finish, {format_version, 1}},
                                               {Step::finish, {format_version, format_version}}};

MigrationStep& step_of_upgrade(Evidence& evidence, Step kind) {
    evidence.migration = sound_upgrade;
    return first_of(evidence.migration,
                    [&](const MigrationStep& step) { return step.kind == kind; });
}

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
    {"processes carry on", [](Evidence& e) { e.mishaps.emplace_back("process 1 ended"); }},
    {"a forked producer's message is stored, under its id",
     [](Evidence& e) {
         ++first_of(e.notes, [](const Note& note) {
               return note.forked && note.message_id != 0;
           }).message_id;
     }},
    {"retention spares a message until it is finished",
     [](Evidence& e) {
         forget_runs(e, {GroupName::expiring, first_of(e.notes, [](const Note& note) {
                                                  return note.stream == StreamName::expiring &&
                                                         note.message_id != 0 &&
                                                         !must_die(note.serial);
                                              }).message_id});
     }},
    {"retention keeps dead letters",
     [](Evidence& e) {
         const Stored message = invented(must_die);
         invent_run(e, GroupName::expiring, message);
         e.dead.emplace(GroupName::expiring, message.id);
     }},
    {"retention removes what is finished",
     [](Evidence& e) {
         const Note run = success(e, GroupName::expiring);
         e.unexpired.push_back({run.message_id, run.serial});
     }},
    {"a key's head has the greatest rank, then id",
     [](Evidence& e) { first_of(e.compacted, &Compacted::superseded).superseded = false; }},
    {"a key's final head runs",
     [](Evidence& e) {
         forget_runs(e, {GroupName::compacted,
                         first_of(e.compacted, std::not_fn(&Compacted::superseded)).message.id});
     }},
    {"a message that is superseded from the start never runs",
     [](Evidence& e) {
         const Compacted earlier = first_of(
             e.compacted, [](const Compacted& each) { return rank_of(each.message.serial) > 0; });
         const Stored message = invented([](Serial serial) { return rank_of(serial) == 0; });
         e.compacted.push_back({message, earlier.key, true});
         invent_run(e, GroupName::compacted, message);
     }},
    {"a message that every filter admits runs",
     [](Evidence& e) {
         const Stored message =
             first_of(e.routed, [](const Stored& each) { return !needs_wide_filter(each.serial); });
         forget_runs(e, {GroupName::routed, message.id});
     }},
    {"a widened filter holds from the next claim",
     [](Evidence& e) { forget_runs(e, {GroupName::routed, wide_message(e, true).id}); }},
    {"a narrowed filter holds from the next claim",
     [](Evidence& e) { invent_run(e, GroupName::routed, wide_message(e, false)); }},
    {"a waiting message that a filter turns away is dead",
     [](Evidence& e) { e.filtered.emplace(GroupName::routed, wide_message(e, false).id); }},
    {"`running` is never exceeded", [](Evidence& e) { crowd(e, GroupName::capped, 4); }},
    {"`tenant_running` is never exceeded", [](Evidence& e) { crowd(e, GroupName::fair, 3); }},
    {"`rate` holds in every window", [](Evidence& e) { hurry(e, GroupName::paced, 50); }},
    {"`tenant_rate` holds in every window", [](Evidence& e) { hurry(e, GroupName::rationed, 25); }},
    {"every slot is used again after the faults", [](Evidence& e) { e.healed_at += hour; }},
    {"no slot stays taken after its lease",
     [](Evidence& e) { e.flow_at_end.at(GroupName::capped).running = 1; }},
    {"every other message succeeds",
     [](Evidence& e) { forget_runs(e, {GroupName::switched, followed_success(e).message_id}); }},
    {"an ordered key keeps its order",
     [](Evidence& e) { run_again(e, followed_success(e), hour); }},
    {"a key has one run at a time", [](Evidence& e) { run_again(e, followed_success(e), 1); }},
    {"a stored step never runs again",
     [](Evidence& e) {
         Note again = step_returned(e);
         again.kind = Kind::step_began;
         again.timely = true;
         run_again(e, again, 1);
     }},
    {"a step gives its stored value", [](Evidence& e) { ++step_returned(e).started_at; }},
    {"each child is spawned once",
     [](Evidence& e) {
         e.flow_jobs[{GroupName::parts, lane_length}].serial = part_serial(done_flow(e).serial, 0);
     }},
    {"a parent gets its child's end", [](Evidence& e) { drop_step(done_flow(e), "child:part"); }},
    {"no wake-up is lost", [](Evidence& e) { done_flow(e).state = "waiting"; }},
    {"a wait ends by its signal, or else by its timeout",
     [](Evidence& e) { drop_step(done_flow(e), signal_name); }},
    {"a cancelled message never starts",
     [](Evidence& e) {
         const Note run = success(e, GroupName::flows);
         e.flow_orders.at(run.message_id) = {.cancel = CancelStatus::cancelled,
                                             .cancelled_at = run.started_at - 1};
     }},
    {"every flow ends as planned", [](Evidence& e) { done_flow(e).state = "ready"; }},
    {"each step of a migration leaves its format",
     [](Evidence& e) { step_of_upgrade(e, Step::up).after.usable_from = format_version; }},
    {"finish is refused while release 1 runs",
     [](Evidence& e) { step_of_upgrade(e, Step::early_finish).errors.clear(); }},
};

// A breach is reported with its runs, and the evidence is kept.
void check_report_of_breach(Cluster& cluster, const Evidence& evidence) {
    Evidence forged = evidence;
    run_again(forged, GroupName::all, hour);
    const std::string complaints = judge(forged).complaints(forged);
    const std::string first_run = describe(success(evidence, GroupName::all));
    CHECK_THAT(complaints, Catch::Contains(first_run));
    CHECK_THAT(complaints, Catch::Contains(describe(forged.notes.back())));

    const test::TempFolder folder;
    std::filesystem::rename(cluster.keep_evidence(complaints), folder.path());
    const auto kept = [&](const char* name, const std::string& text) {
        return test::read_file(folder.file(name)).find(text) != std::string::npos;
    };
    CHECK(kept("verdict.txt", complaints));
    CHECK(kept("notes.txt", first_run));
    CHECK(kept("weir.toml", "[[consumer]]"));
    CHECK(kept("logs/operator.log", "SQL0059"));
    CHECK(std::distance(std::filesystem::directory_iterator(folder.file("logs")), {}) >
          std::ssize(evidence.ends));
    if (cluster.database().is_sqlite()) {
        const auto copy = test::SqlSession::sqlite(folder.file("database/weir.db"));
        CHECK(copy.number("SELECT count(*) FROM weir_messages WHERE stream = 'jobs'") ==
              std::ssize(evidence.jobs));
    } else {
        CHECK(kept("database.sql", "COPY public.orders"));
    }
}

void check_crash_in_stop(Evidence evidence) {
    constexpr const char* rule = "an attempt runs twice only if its lease was lost";
    Note crash = success(evidence, GroupName::exclusive);
    crash.kind = Kind::started;
    crash.process = evidence.ends.rbegin()->first + 1;
    crash.at = crash.started_at -= 2;
    while (fate_of(crash.serial) != Fate::crashing) {
        ++crash.serial;
    }
    evidence.notes.push_back(crash);
    std::optional<Stamp>& stop = evidence.ends[crash.process].asked_to_stop_at;
    stop = crash.at + hour;
    CHECK(judge(evidence).breaches.contains(rule));
    stop = crash.at + 1;
    CHECK_FALSE(judge(evidence).breaches.contains(rule));
}

}  // namespace

TEST_CASE("every promise holds through a fault of each kind, and each check can fail") {
    constexpr std::uint64_t seed = 1;
    Cluster cluster(GENERATE(from_range(test::both_engines())), seed, test::Release::current);
    deal_faults(cluster, seed, {});
    const Evidence evidence = cluster.finish();
    if (const std::string complaints = judge(evidence).complaints(evidence); !complaints.empty()) {
        FAIL(complaints << "The evidence is in " << cluster.keep_evidence(complaints));
    }

    Evidence upgraded = evidence;
    upgraded.migration = sound_upgrade;
    CHECK(judge(upgraded).complaints(upgraded) == "");

    for (const auto& [rule, forge] : forgeries) {
        INFO(rule);
        Evidence forged = evidence;
        forge(forged);
        CHECK(judge(forged).breaches.contains(rule));
    }
    check_crash_in_stop(evidence);
    check_report_of_breach(cluster, evidence);
}
