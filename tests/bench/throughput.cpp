// Producing through the client or through SQL, and draining through a real runner.
#include <atomic>

#include <fmt/core.h>

#include "bare.hpp"
#include "support/eventually.hpp"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t callers = 16;
constexpr Duration round_length = 2s;

// Messages a second, over the runner's whole life from its start to its exit.
double drain_rate(const test::Deployment& weir, std::size_t count) {
    test::Finished finished;
    const double seconds = seconds_of([&] { finished = weir.ok({"--drain"}); });
    require(
        test::parse_log(finished.err, "SQL0041").at(0)["success_count"] == std::to_string(count),
        "not every message succeeded once");
    return static_cast<double>(count) / seconds;
}

double drain_rate(test::Engine engine, const std::string& toml, std::size_t count, std::size_t keys,
                  const std::string& text) {
    const test::TestDatabase database = durable_database(engine);
    const test::Deployment weir(database, toml);
    weir.ok({"apply"});
    fill(Client(database.config()).stream("jobs"), count, keys, text);
    return drain_rate(weir, count);
}

// So that neither side pays for what the other wrote.
void settle(const test::TestDatabase& database) {
    database.sql(database.is_sqlite() ? "PRAGMA wal_checkpoint" : "CHECKPOINT");
}

}  // namespace

void throughput(test::Engine engine) {
    constexpr std::size_t count = 1'000'000;
    Comparison produce{fmt::format("{}: batch produce", to_string(engine)), "/s", "a bare insert"};
    Comparison drain{fmt::format("{}: drain", to_string(engine)), "/s", "a bare range read"};
    for (int round = 0; round < rounds; ++round) {
        {
            const test::TestDatabase database = durable_database(engine);
            const std::unique_ptr<Bare> bare = Bare::open(database);
            settle(database);
            produce.theirs.push_back(count / seconds_of([&] {
                                         for (std::size_t done = 0; done < count;
                                              done += batch_size) {
                                             bare->insert(batch_size);
                                         }
                                     }));
            settle(database);
            std::size_t read = 0;
            drain.theirs.push_back(count / seconds_of([&] {
                                       for (MessageId low = 0; std::cmp_less(low, count);
                                            low += range_size) {
                                           read += bare->read(low, low + MessageId{range_size});
                                       }
                                   }));
            require(read == count, "the bare read missed rows");
        }
        const test::TestDatabase database = durable_database(engine);
        const test::Deployment weir(database, jobs_toml());
        weir.ok({"apply"});
        const Stream jobs = Client(database.config()).stream("jobs");
        settle(database);
        produce.ours.push_back(count / seconds_of([&] { fill(jobs, count); }));
        settle(database);
        drain.ours.push_back(drain_rate(weir, count));
    }
    produce.print();
    drain.print();
}

void single_producers() {
    const test::TestDatabase database = durable_database(test::Engine::postgres);
    const Client client(database.config());
    client.declare({}, StreamSpec{.name = "jobs"});
    const Stream jobs = client.stream("jobs");
    std::vector<std::unique_ptr<Bare>> bare(callers);
    for (std::unique_ptr<Bare>& connection : bare) {
        connection = Bare::open(database);
    }
    Comparison result{"postgres: 16 threads, one message a call", "/s",
                      "an INSERT on 16 connections"};
    for (int round = 0; round < rounds; ++round) {
        result.theirs.push_back(
            rate_of(callers, round_length, [&](std::size_t i) { bare[i]->insert(1); }));
        result.ours.push_back(
            rate_of(callers, round_length, [&](std::size_t) { jobs.produce(payload()); }));
    }
    result.print();
}

void sql_producers() {
    const test::TestDatabase database = durable_database(test::Engine::postgres);
    const test::Deployment weir(database, test::stream_toml("jobs"));
    weir.ok({"apply"});
    const Client client(database.config());
    std::vector<std::unique_ptr<Bare>> bare;
    std::vector<std::function<void()>> produce;
    for (std::size_t i = 0; i < callers; ++i) {
        bare.push_back(Bare::open(database));
        produce.push_back(prepared_call(database, "SELECT weir.produce('jobs', $1)"));
    }
    const test::Process runner = weir.start();
    Comparison result{"postgres: 16 connections calling weir.produce", "/s",
                      "an INSERT on 16 connections"};
    std::atomic<MessageId> produced = 0;
    for (int round = 0; round < rounds; ++round) {
        result.theirs.push_back(
            rate_of(callers, round_length, [&](std::size_t i) { bare[i]->insert(1); }));
        result.ours.push_back(rate_of(callers, round_length, [&](std::size_t i) {
            produce[i]();
            ++produced;
        }));
        require(test::eventually([&] { return client.stream("jobs").get({}).head == produced; }),
                "the outbox's rows did not all reach the log");
    }
    result.print();
}

void hard_drains(test::Engine engine) {
    constexpr std::size_t count = 300'000;
    constexpr std::size_t keys = 1000;
    Comparison ordered{fmt::format("{}: ordered drain, 1,000 keys", to_string(engine)), "/s",
                       "the same drain in parallel"};
    Comparison retried{fmt::format("{}: drain, each message failing once", to_string(engine)), "/s",
                       "the same drain with no failure"};
    const std::string probe_toml = test::stream_toml("jobs") +
                                   "[[consumer]]\nstream = 'jobs'\ngroup = 'workers'\nhandler = "
                                   "'probe'\nmessage.base_delay = '1ms'";
    const auto failing = [](int times) {
        return fmt::format(R"({{"probe":{{"outcome":"retry","times":{}}},"padding":"{:200}"}})",
                           times, "");
    };
    for (int round = 0; round < rounds; ++round) {
        ordered.theirs.push_back(drain_rate(engine, jobs_toml(), count, keys, payload()));
        ordered.ours.push_back(drain_rate(engine, jobs_toml("message.concurrency = 'ordered'"),
                                          count, keys, payload()));
        retried.theirs.push_back(drain_rate(engine, probe_toml, count / 6, 0, failing(0)));
        retried.ours.push_back(drain_rate(engine, probe_toml, count / 6, 0, failing(1)));
    }
    ordered.print();
    retried.print();
}

}  // namespace weir::bench
