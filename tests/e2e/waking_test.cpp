// From an append to its claim, with no poll to fall back on.
#include <atomic>
#include <thread>

#include <weir/backend.hpp>
#include <weir/limits.hpp>

#include "client/session.hpp"
#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/eventually.hpp"

namespace waking_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

TEST_CASE("a consumer that never polls gets every burst, and what a short claim leaves") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "poll_interval = '1h'");
    Process runner = weir.start();
    runner.wait_for_line("consumer started");
    const auto caught_up = [&] { return weir.status().committed == weir.jobs().get({}).head; };
    for (int burst = 1; burst <= 8; ++burst) {
        for (int i = 0; i < burst; ++i) {
            weir.put("1");
        }
        REQUIRE(eventually(caught_up));
    }
    const std::string large = '"' + std::string(limits::mib / 2, 'x') + '"';
    weir.put(large, limits::range_bytes_max / large.size() + 2);
    CHECK(eventually(caught_up));
}

TEST_CASE("a listener is woken after the last of the appends that share an announcement") {
    const TestDatabase database(Engine::postgres);
    const Drill weir(database, "");
    const Client client(database.config());
    std::atomic<MessageId> seen = -1;
    const std::jthread listener([&](const std::stop_token& stop) {
        client.session()->backend({}).database().listen(
            stop, [&](StreamId /*any*/) { seen = client.stream("jobs").get({}).head; });
    });
    REQUIRE(eventually([&] { return seen == 0; }));
    MessageId head = 0;
    for (int burst = 1; burst <= 20; ++burst) {
        for (int i = 0; i < burst; ++i) {
            head = weir.jobs().produce("1").message_id;
        }
        REQUIRE(eventually([&] { return seen == head; }));
    }
}

TEST_CASE("a server's clock that is set back doesn't silence announcements") {
    const TestDatabase database(Engine::postgres);
    const Drill weir(database, "");
    CHECK(database
              .sql(R"(SELECT 'announced' FROM (SELECT weir.now() + 3600e6::bigint) later (at)
                          WHERE weir.announce_unless_covered(1, at, weir.now()) < at)")
              .size() == 1);
}

TEST_CASE("a claim is answered while its messages can't be read") {
    const TestDatabase database(Engine::postgres);
    const Drill weir(database, "");
    weir.put("1");
    const Client client(database.config());
    const backend::Claim claim{weir.status().group.id, backend::Token{1}, 10, 1h};
    const SqlSession outside = database.session();
    outside.run("BEGIN; LOCK weir.log");
    const auto claimed = client.session()->backend({}).claims().claim_range({}, claim).value();
    CHECK(claimed.ids.high == 1);
    CHECK_FALSE(claimed.messages);
}

}  // namespace waking_test
