// Nothing in the log is lost, doubled or changed, whatever the load, the ids or the bytes.
#include <future>
#include <set>

#include <fmt/core.h>

#include <weir/client.hpp>

#include "client/session.hpp"
#include "support/catch.hpp"
#include "support/deployment.hpp"

namespace log_integrity_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

const std::string jobs = stream_toml("jobs") + probe_toml("jobs", "workers");

// What each of `count` producers gets back, all running at once with a client of their own.
template <typename Produce>
std::vector<std::vector<Produced>> race(const TestDatabase& database, int count, Produce produce) {
    std::vector<std::future<std::vector<Produced>>> running;
    running.reserve(count);
    for (int i = 0; i < count; ++i) {
        running.push_back(std::async(std::launch::async, [&, i] {
            return produce(Client(database.config()).stream("jobs"), i);
        }));
    }
    std::vector<std::vector<Produced>> answers;
    answers.reserve(count);
    for (auto& one : running) {
        answers.push_back(one.get());
    }
    return answers;
}

}  // namespace

TEST_CASE("every id from many concurrent producers is handled") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, stream_toml("jobs", "partition_size = 1000") +
                                        probe_toml("jobs", "workers", "parallelism = 2"));
    weir.ok({"apply"});
    const Process runner = weir.start();
    const auto answers = race(database, 8, [](const Stream& stream, int producer) {
        std::vector<Produced> all;
        for (int round = 0; round < 100; ++round) {
            const std::vector<Message> batch(1 + (round * producer) % 9, {.payload = "{}"});
            std::ranges::copy(stream.produce({}, batch), std::back_inserter(all));
        }
        return all;
    });

    std::multiset<MessageId> produced;
    for (const auto& of_one : answers) {
        for (const Produced& answer : of_one) {
            produced.insert(answer.message_id);
        }
    }
    std::multiset<MessageId> handled;
    for (const LedgerLine& line : weir.wait_for_ends(produced.size())) {
        handled.insert(line.message_id);
    }
    CHECK(std::ranges::adjacent_find(produced) == produced.end());
    CHECK((handled == produced));
}

TEST_CASE("sixteen producers racing on the same idempotency keys store each once") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs);
    weir.ok({"apply"});
    constexpr int keys = 60;
    const auto answers = race(database, 16, [](const Stream& stream, int producer) {
        // Half go singly and half in batches, and neighbours in opposite directions.
        const int batch_size = producer < 8 ? 1 : 10;
        std::vector<Produced> all;
        std::vector<Message> batch;
        for (int i = 0; i < keys; ++i) {
            const std::string key = std::to_string(producer % 2 == 0 ? i : keys - 1 - i);
            batch.push_back({key, {.idempotency_key = key}});
            if (std::ssize(batch) == batch_size) {
                std::ranges::copy(stream.produce({}, std::exchange(batch, {})),
                                  std::back_inserter(all));
            }
        }
        if (producer % 2 != 0) {
            std::ranges::reverse(all);
        }
        return all;
    });

    const auto stored = Client(database.config()).stream("jobs").messages({}, {.limit = 1'000});
    REQUIRE(stored.size() == keys);
    for (const StoredMessage& message : stored) {
        int firsts = 0;
        for (const auto& of_one : answers) {
            const Produced& answer = of_one.at(std::stoi(message.payload));
            REQUIRE(answer.message_id == message.id);
            firsts += answer.duplicate ? 0 : 1;
        }
        CHECK(firsts == 1);
    }
}

TEST_CASE("ids that cross 2^31 and 2^32 are produced, retried and redriven") {
    ON_BOTH_BACKENDS(database);
    const MessageId head = (MessageId{1} << GENERATE(31, 32)) - 2;
    const Deployment weir(database, jobs + "message = { base_delay = \"1ms\" }\n");
    weir.ok({"apply"});
    database.sql(
        fmt::format(fmt::runtime(database.is_sqlite()
                                     ? "UPDATE weir_stream SET head = {} WHERE name = 'jobs'"
                                     : "INSERT INTO weir.appends (stream_id, head, at) "
                                       "SELECT id, {}, 0 FROM weir.streams WHERE name = 'jobs'"),
                    head));

    CHECK(weir.json({"produce", "jobs", "{}"})["message_id"] == Value(head + 1));
    weir.produce("jobs", {R"({"probe":{"outcome":"retry","times":1}})",
                          R"({"probe":{"outcome":"terminal","times":1}})"});
    Process runner = weir.start();
    const auto dead = [&] { return weir.json({"dead", "list", "jobs", "workers"}).get<Array>(); };
    REQUIRE(eventually([&] { return !dead().empty(); }));
    CHECK(dead().at(0)["message_id"] == Value(head + 3));
    weir.ok({"dead", "retry", "jobs", "workers", "--id", std::to_string(head + 3)});

    std::set<std::pair<MessageId, std::int64_t>> successes;
    for (const LedgerLine& line : weir.wait_for_ends(5)) {
        if (line.outcome == "ok") {
            successes.emplace(line.message_id - head, line.attempt);
        }
    }
    CHECK(successes == decltype(successes){{1, 1}, {2, 2}, {3, 2}});
    CHECK(runner.stop().status == 0);
    CHECK(weir.json({"consumer", "get", "jobs", "workers"})["committed"] == Value(head + 3));
    CHECK(dead().empty());
}

TEST_CASE("payloads arrive byte for byte, an escaped NUL included") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs);
    weir.ok({"apply"});
    std::vector<std::string> payloads{R"({"a":"x\u0000y"})", R"({"\u0000":1,  "b":1,"b":2})",
                                      "[1e999,123456789012345678901234567890,-0.0]",
                                      R"("é😀\ud83d\ude00 ' \\ $1 ?1")", "null"};
    weir.produce("jobs", payloads);
    const std::string by_sql = payloads.emplace_back(R"( {"sql" : "\u0000"} )");
    database.sql(database.is_sqlite()
                     ? "INSERT INTO weir_outbox (stream, payload) VALUES ('jobs', '" + by_sql + "')"
                     : "SELECT weir.produce('jobs', '" + by_sql + "')");
    weir.ok({"--drain"});

    std::vector<std::string> arrived;
    for (const LedgerLine& line : weir.ends()) {
        arrived.push_back(line.payload);
    }
    CHECK(arrived == payloads);
}

TEST_CASE("statistics from a nearly empty exception table don't make claims large or slow") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs);
    weir.ok({"apply"});
    constexpr std::int64_t rows = 20'000;
    constexpr std::size_t claims_made = 100;
    {
        const Client client(database.config());
        backend::Claims& claims = client.session()->backend({}).claims();
        const GroupId group = client.stream("jobs").group("workers").get({}).group.id;
        std::int64_t tokens = 0;
        const auto claim = [&](std::size_t count) {
            return backend::Claim{group, backend::Token{++tokens}, count, 1h};
        };
        const auto fail = [&](std::size_t count) {
            std::vector<backend::Unfinished> failed;
            for (const Produced& one :
                 client.stream("jobs").produce({}, std::vector<Message>(count, {"{}"}))) {
                failed.push_back({.id = one.message_id});
            }
            const backend::Claim range = claim(count);
            REQUIRE(claims.claim_range({}, range));
            REQUIRE(claims.record_range({}, {group, range.token, claim(0).token, {}, failed}, {}) ==
                    backend::Recorded::applied);
        };
        fail(10);
        database.sql("ANALYZE");
        // Enough runs for the server to settle on a plan.
        for (int i = 0; i < 10; ++i) {
            REQUIRE(claims.claim_exceptions({}, {claim(1)}).rows.size() == 1);
        }
        fail(rows);
        for (std::size_t i = 0; i < claims_made; ++i) {
            REQUIRE(claims.claim_exceptions({}, {claim(5)}).rows.size() == 5);
        }
        CHECK(client.stream("jobs").group("workers").get({}).exceptions.inflight ==
              10 + 5 * claims_made);
    }
    if (!database.is_sqlite()) {
        // A connection reports its work as it closes. One scan for each claim would read 2,000,000.
        const std::string stats = " FROM pg_stat_user_tables WHERE relname = 'exception_rows'";
        REQUIRE(eventually(
            [&] { return database.session().number("SELECT n_tup_upd" + stats) >= 510; }));
        CHECK(database.session().number("SELECT seq_tup_read + idx_tup_fetch" + stats) < 10 * rows);
    }
}

}  // namespace log_integrity_test
