// What a great many dead, delayed or deferred messages cost everything else.
#include <weir/overview.hpp>

#include "growth/workload.hpp"
#include "support/catch.hpp"

namespace many_exceptions_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::backend;
using namespace weir::test;
using enum ExceptionState;

namespace {

const Unfinished dead_letter{.state = dead, .attempts = 1, .error = "declined"};
const Unfinished delayed{.delay = 24h};
const Unfinished queued{.state = deferred, .concurrency = Concurrency::ordered, .key = "k"};

// The status must agree with the rows themselves.
void check_counts(const Workload& load) {
    const auto count = [&](const std::string& state) {
        return load.rows_in("exceptions WHERE state = '" + state + "'",
                            "exceptions WHERE state = '" + state + "'");
    };
    const GroupStatus status = load.workers().get({});
    CHECK(status.exceptions ==
          ExceptionCounts{count("ready"), count("inflight"), count("deferred"), count("dead")});
    std::optional<Time> last_dead_at;
    for (const ExceptionInfo& row : load.workers().exceptions({}, {.state = dead}, 1000)) {
        last_dead_at = std::max(row.updated_at, last_dead_at.value_or(row.updated_at));
    }
    CHECK(status.last_dead_at == last_dead_at);
}

}  // namespace

TEST_CASE(
    "status, a drain's check and idle upkeep cost the same with many exceptions as with few") {
    Workload load(GENERATE(from_range(both_engines())));
    const Unfinished row = GENERATE(dead_letter, delayed, queued);
    CAPTURE(to_string(load.database().engine()), to_string(row.state));
    if (row.state == deferred) {
        load.leave_as({{.concurrency = Concurrency::ordered, .key = "k", .delay = 24h}});
    }
    const std::vector<std::pair<std::string, std::function<void()>>> calls{
        {"status", [&] { CHECK(read_overview({}, load.client()).groups.size() == 1); }},
        {"drained", [&] { CHECK(load.backend().claims().drained({}, std::array{load.group})); }},
        {"upkeep", [&] { load.catch_up_on_upkeep(); }},
        {"clock", [&] { CHECK(load.backend().upkeep().shorten_waits({}, 1000) == 0); }}};
    const auto costs_after_adding = [&](std::size_t count) {
        load.leave_as(count, row);
        load.catch_up_on_upkeep();
        std::vector<Work> costs;
        costs.reserve(calls.size());
        for (const auto& [name, call] : calls) {
            costs.push_back(load.work_of(call));
        }
        return costs;
    };

    const std::vector<Work> few = costs_after_adding(500);
    const std::vector<Work> many = costs_after_adding(25'000);
    for (std::size_t i = 0; i < calls.size(); ++i) {
        CAPTURE(calls[i].first);
        CHECK(many[i].total < 2 * few[i].total + 100);
    }
    const ExceptionCounts counts = load.workers().get({}).exceptions;
    CHECK(counts.ready + counts.deferred + counts.dead == 25'500 + (row.state == deferred));
}

TEST_CASE(
    "retention finds the messages that are freed behind it, and those beyond many kept ones") {
    // PostgreSQL would give a larger partition time to expire whole.
    Workload load(GENERATE(from_range(both_engines())), {.name = "jobs", .partition_size = 40'000});
    INFO("on " << to_string(load.database().engine()));
    const auto retained = [&] { return load.rows_in("messages", "messages"); };
    load.leave_as(70'000, dead_letter);
    load.client().stream("jobs").produce("1");
    load.leave_as(1, dead_letter);  // which finishes the message before it
    load.catch_up_on_upkeep();
    CHECK(retained() == 70'001);

    CHECK(load.workers().discard({}, {.ids = {7, 69'000}}) == 2);
    load.catch_up_on_upkeep();
    CHECK(retained() == 69'999);
    CHECK(load.rows_in("freed_ids", "freed") == 0);

    // A message that is to be replayed stays, until it is finished again.
    load.workers().rewind({}, MessageId{69'991});
    load.catch_up_on_upkeep();
    CHECK(retained() == 69'999);
    load.workers().rewind({}, Start::head);
    load.catch_up_on_upkeep();
    CHECK(retained() == 69'988);

    load.workers().destroy({}, Force::yes);
    load.catch_up_on_upkeep();
    CHECK(retained() == 0);
}

TEST_CASE("a redrive's work grows no faster than the dead letters") {
    const Engine engine = GENERATE(from_range(both_engines()));
    const auto work_for = [&](std::size_t count) {
        Workload load(engine);
        load.leave_as(count, dead_letter);
        return load.work_of([&] {
            CHECK(std::cmp_equal(load.workers().retry({}, {.state = dead}).retried, count));
        });
    };
    INFO("on " << to_string(engine));
    CHECK(work_for(60'000).total < work_for(15'000).total * 5);
}

TEST_CASE("counts stay exact while upkeep is still counting a migrated group's rows") {
    Workload load(GENERATE(from_range(both_engines())));
    INFO("on " << to_string(load.database().engine()));
    for (int i = 0; i < 6; ++i) {
        load.leave_as({dead_letter, {.attempts = 1}, queued, delayed});
    }
    // As a migration leaves it.
    load.database().sql(load.database().is_sqlite()
                            ? "DELETE FROM weir_exception_count"
                            : "DELETE FROM weir.exception_summaries; DELETE FROM weir.deaths");
    Claims& claims = load.backend().claims();
    MessageId round = 0;
    for (bool more = true; more; ++round) {
        CAPTURE(round);
        check_counts(load);
        more = load.backend().upkeep().tidy({}, load.stream, 5);
        const Claim claim{
            .group = load.group, .token = next_token(), .messages_max = 2, .lease = 1h};
        const Rows held = claims.claim_exceptions({}, {.claim = claim}).messages;
        check_counts(load);
        REQUIRE(held.rows.size() == 2);
        const std::array died{
            Unfinished{.id = held.rows[0].id, .state = dead, .key = held.rows[0].key}};
        REQUIRE(claims.record_exceptions({},
                                         {.group = load.group,
                                          .token = claim.token,
                                          .next_token = next_token(),
                                          .unfinished = died},
                                         {.held = 2, .finished = std::array{held.rows[1].id}}) ==
                Recorded::applied);
        check_counts(load);
        load.workers().retry({}, {.ids = {died[0].id, 1 + 4 * round}});
        load.workers().discard({}, {.ids = {24 - 4 * round}});
    }
    CHECK(round > 2);
    load.workers().rewind({}, MessageId{10});
    check_counts(load);
}

TEST_CASE("a rewind over many exceptions goes in steps") {
    Workload load(GENERATE(from_range(both_engines())));
    INFO("on " << to_string(load.database().engine()));
    load.leave_as(35'000, dead_letter);
    const Work work = load.work_of([&] {
        const Rewound rewound = load.workers().rewind({}, MessageId{11});
        CHECK(std::tie(rewound.next_id, rewound.replayed, rewound.skipped) ==
              std::tuple(11, 34'990, 0));
    });
    CHECK(work.writes >= 4);
    CHECK(load.workers().get({}).claimed == 10);
    CHECK(load.workers().get({}).exceptions == ExceptionCounts{.dead = 10});
}

}  // namespace many_exceptions_test
