// While a session holds a snapshot, PostgreSQL keeps every row and index entry that Weir removes.
#include "growth/workload.hpp"
#include "support/catch.hpp"

namespace old_snapshot_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::backend;
using namespace weir::test;

namespace {

// On each key, a message fails once while another queues behind it. Then both succeed.
void run_round(const Workload& load, const std::vector<std::string>& keys) {
    std::vector<Unfinished> rows;
    for (const ExceptionState state : {ExceptionState::ready, ExceptionState::deferred}) {
        for (const std::string& key : keys) {
            rows.push_back({.state = state, .concurrency = Concurrency::ordered, .key = key});
        }
    }
    load.leave_as(rows);

    Claims& claims = load.backend().claims();
    load.backend().log().append({}, load.stream, next_token(),
                                std::vector<NewRow>{{.payload = "1"}});
    const Claim range{.group = load.group, .token = next_token(), .messages_max = 1, .lease = 1h};
    REQUIRE(claims.claim_range({}, range));
    REQUIRE(claims.reserve_keys({}, load.group, range.token,
                                std::vector<std::string_view>(keys.begin(), keys.end())));
    REQUIRE(claims.record_range({}, {load.group, range.token, next_token()}, {}) ==
            Recorded::applied);

    std::size_t finished = 0;
    while (!claims.poll({}, std::array{load.group}).empty()) {
        const Claim claim{
            .group = load.group, .token = next_token(), .messages_max = keys.size(), .lease = 1h};
        std::vector<MessageId> ids;
        ids.reserve(keys.size());
        const ClaimedExceptions claimed = claims.claim_exceptions({}, {.claim = claim});
        for (const Row& message : claimed.messages.rows) {
            ids.push_back(message.id);
        }
        REQUIRE(claims.record_exceptions({}, {load.group, claim.token, next_token()},
                                         {.held = ids.size(), .finished = ids}) ==
                Recorded::applied);
        finished += ids.size();
    }
    REQUIRE(finished == rows.size());
}

}  // namespace

TEST_CASE("keyed retries cost no more as an old snapshot gets older") {
    Workload load(Engine::postgres);
    const bool one_key_is_stuck = GENERATE(false, true);
    CAPTURE(one_key_is_stuck);
    if (one_key_is_stuck) {
        load.leave_as(
            {{.attempts = 1, .concurrency = Concurrency::ordered, .key = "stuck", .delay = 30min},
             {.state = ExceptionState::deferred,
              .concurrency = Concurrency::ordered,
              .key = "stuck"}});
    }
    std::vector<std::string> keys;
    while (keys.size() < 100) {
        keys.push_back("key-" + std::to_string(keys.size()));
    }
    const SqlSession reader = load.database().session();
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    const auto rounds = [&](int count) {
        for (int round = 0; round < count; ++round) {
            run_round(load, keys);
        }
    };

    rounds(10);
    const Work early = load.work_of([&] { rounds(3); });
    rounds(50);
    const Work late = load.work_of([&] { rounds(3); });
    // The indexes have grown a level.
    CHECK(late.total < early.total * 3 / 2);

    // The stuck key has lost nothing by being passed.
    if (one_key_is_stuck) {
        CHECK(load.workers().discard({}, {.ids = {1}}) == 1);
        const Claim claim{
            .group = load.group, .token = next_token(), .messages_max = 9, .lease = 1h};
        const Rows next = load.backend().claims().claim_exceptions({}, {.claim = claim}).messages;
        REQUIRE(next.rows.size() == 1);
        CHECK(next.rows[0].id == 2);
    }
}

}  // namespace old_snapshot_test
