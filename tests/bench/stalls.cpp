// How long work waits where it could be held up.
#include <algorithm>

#include "cases.hpp"
#include "support/drills.hpp"

namespace weir::bench {
namespace {

using test::Drill;
using test::probe;

double seconds_since(Time start, const test::LedgerLine& line) {
    return to_seconds(Time(Duration(line.at_us)) - start);
}

// From a runner's start until it runs a message that is behind 100,000 like `in_the_way`.
double seconds_to_pass(Engine engine, const Message& in_the_way) {
    const test::TestDatabase database = durable_database(engine);
    const Drill weir(database,
                     "message = { base_delay = '1h', max_delay = '1h', concurrency = 'ordered' }");
    weir.put({{probe(R"("outcome":"retry")"), {.key = "stuck"}}});
    weir.put(std::vector<Message>(100'000, in_the_way));
    weir.put({{"1", {.key = "other"}}});
    const Time start = system_now();
    const test::Process runner = weir.start();
    return seconds_since(start, weir.wait_for_start(100'002));
}

// From the start of the first slow message until each of two runners has started one of the rest.
double seconds_to_share(Engine engine, std::size_t instant, const std::vector<Message>& rest) {
    const test::TestDatabase database = durable_database(engine);
    const Drill weir(database, "");
    std::array runners{weir.start(), weir.start()};
    for (test::Process& runner : runners) {
        runner.wait_for_line("consumer started");
    }
    std::vector<Message> all(instant, {"0"});
    all.insert(all.end(), rest.begin(), rest.end());
    weir.put(all);
    std::map<std::int64_t, std::int64_t> first_start;
    require(test::eventually([&] {
                for (const test::LedgerLine& line : weir.ledger()) {
                    if (std::cmp_greater(line.message_id, instant)) {
                        first_start.try_emplace(line.pid, line.at_us);
                    }
                }
                return first_start.size() == 2;
            }),
            "one runner never got work");
    return to_seconds(
        Duration(std::abs(first_start.begin()->second - first_start.rbegin()->second)));
}

// From a pause until the last start, with slow messages claimed at the pace of quick ones.
double seconds_to_pause(Engine engine) {
    const test::TestDatabase database = durable_database(engine);
    const Drill weir(database, "");
    std::vector<Message> all(500, {"0"});
    all.resize(580, {probe(R"("sleep_ms":250)")});
    weir.put(all);
    const test::Process runner = weir.start();
    weir.wait_for_start(501);
    const Time paused_at = system_now();
    weir.jobs().group("workers").pause({});
    require(test::eventually([&] { return weir.status().open_leases == 0; }), "the lease stayed");
    const std::vector<test::LedgerLine> ledger = weir.ledger();
    return seconds_since(paused_at, ledger.at(ledger.size() - 2));
}

}  // namespace

void stalls(Report& report, Engine engine) {
    Figure stuck{on(engine, "a message behind 100,000 on a stuck key"), "s",
                 "behind as many delayed ones", below(2)};
    Figure one_long{on(engine, "a second runner gets work beside a 25 s job"), "s", "", below(2)};
    Figure many_slow{on(engine, "the same with 1 s jobs after instant ones"), "s", "", below(2)};
    Figure paused{on(engine, "the last start after a pause"), "s", "", below(2)};
    for (int round = 0; round < rounds; ++round) {
        stuck.theirs.push_back(seconds_to_pass(engine, {"0", {.delay = 1h}}));
        stuck.ours.push_back(seconds_to_pass(engine, {"0", {.key = "stuck"}}));
        one_long.ours.push_back(
            seconds_to_share(engine, 0, {{probe(R"("sleep_ms":25000)")}, {"2"}, {"3"}, {"4"}}));
        many_slow.ours.push_back(seconds_to_share(
            engine, 5000, std::vector<Message>(160, {probe(R"("sleep_ms":1000)")})));
        paused.ours.push_back(seconds_to_pause(engine));
    }
    for (const Figure& figure : {stuck, one_long, many_slow, paused}) {
        report.add(figure);
    }
}

}  // namespace weir::bench
