#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include <weir/runtime.hpp>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/eventually.hpp"

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

// The runtime is in this process, so that the test can move the log's clock past the minute.
TEST_CASE("1,000 dead letters in a minute log one SQL0029, and the next tells of the rest") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "");
    std::mutex mutex;
    std::string log;
    std::atomic<Time> now = system_now();
    const Config config = load_config(weir.config_file());
    const Logger logger(
        config.log,
        [&](std::string_view line) {
            const std::scoped_lock lock(mutex);
            log.append(line).append("\n");
        },
        [&] { return now.load(); });
    const auto counted = [&](std::uint64_t count) {
        return eventually([&] {
            return std::ranges::any_of(logger.counts(), [&](const CodeCount& each) {
                return each.code->id == "SQL0029" && each.count == count;
            });
        });
    };
    {
        Runtime runtime(config, logger);
        const std::jthread running([&](const std::stop_token& stop) { runtime.run(stop); });
        weir.put(probe(R"("outcome":"terminal")"), 1000);
        REQUIRE(counted(1000));
        now = now.load() + 61s;
        weir.put(probe(R"("outcome":"terminal")"));
        REQUIRE(counted(1001));
    }
    const std::vector<LogLine> lines = parse_log(log, "SQL0029");
    REQUIRE(lines.size() == 2);
    CHECK(lines[0]["suppressed_count"].empty());
    CHECK(lines[1]["message_id"] == "1001");
    CHECK(lines[1]["suppressed_count"] == "999");
}
