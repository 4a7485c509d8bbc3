#include <algorithm>
#include <atomic>
#include <thread>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/eventually.hpp"
#include "support/postgres_server.hpp"

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

TEST_CASE(
    "after PostgreSQL is away for 30 seconds under load, every acknowledged message is handled") {
    PostgresServer server({"fsync=on", "synchronous_commit=off"});
    const TestDatabase database(server);
    const Drill weir(database, "parallelism = 2\nqueue_margin = '3s'\nmessage.timeout = '2s'");
    Process runner = weir.start();
    runner.wait_for_line("consumer started");

    // Each producer notes the payloads that were acknowledged, by id.
    std::vector<std::vector<std::pair<MessageId, std::string>>> acknowledged(4);
    std::atomic<std::size_t> count = 0;
    std::vector<std::jthread> producers;
    producers.reserve(acknowledged.size());
    for (auto& mine : acknowledged) {
        producers.emplace_back(
            [&, next = 1'000'000 * producers.size()](const std::stop_token& stop) mutable {
                while (!stop.stop_requested()) {
                    const std::string payload = std::to_string(++next);
                    try {
                        mine.emplace_back(
                            weir.jobs().produce(Context{}.within(5s), payload).message_id, payload);
                        ++count;
                    } catch (const Error&) {
                        continue;  // it was not acknowledged
                    }
                }
            });
    }
    REQUIRE(eventually([&] { return count > 500; }));
    server.crash();
    runner.wait_for_code("SQL0108");
    std::this_thread::sleep_for(30s);  // the outage itself, which outlasts every lease and deadline
    CHECK(runner.running());
    server.start();
    const std::size_t before = count;
    REQUIRE(eventually([&] { return count > before + 500; }));
    producers.clear();
    REQUIRE(eventually([&] { return weir.status().backlog() == 0; }));
    CHECK(runner.stop().status == 0);

    std::set<std::pair<MessageId, std::string>> handled;
    std::set<std::string> payloads;
    for (const LedgerLine& line : weir.ends()) {
        handled.emplace(line.message_id, line.payload);
        payloads.insert(line.payload);
    }
    for (const auto& mine : acknowledged) {
        CHECK(std::ranges::includes(handled, mine));
    }
    CHECK(payloads.size() == handled.size());  // none was stored twice
}
