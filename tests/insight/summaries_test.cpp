// The bounded summaries that activity and samples are made of.
#include "model/insight/report.hpp"
#include "model/insight/series.hpp"
#include "runtime/insight/level_sampler.hpp"
#include "support/catch.hpp"
#include "support/test_database.hpp"

namespace summaries_test {

using namespace weir;
using namespace weir::test;
using namespace std::chrono_literals;

TEST_CASE("a busy name is found among many others, from a few looks at each span") {
    BusiestNames names;
    std::minstd_rand random(static_cast<std::uint32_t>(Catch::rngSeed()));
    std::size_t looks = 0;
    for (std::size_t span = 0; span < 1'000; ++span) {
        visit_some(1'000, random, [&](std::size_t index, std::int64_t weight) {
            ++looks;
            names.add(index % 4 == 0 ? "busy" : std::to_string(span * 1'000 + index), weight,
                      weight * 1us);
        });
    }
    CHECK(looks == 16'000);
    CHECK(names.top(1'000).size() == limits::busiest_tracked_max);
    CHECK(names.top(1).at(0).name == "busy");
    CHECK_THAT(static_cast<double>(names.top(1).at(0).runs),
               Catch::Matchers::WithinAbs(250'000, 25'000));
}

TEST_CASE("a restart doesn't raise a group's rate, and only the longest runs are listed") {
    const Time now(1'000h);
    RunningNow running{.count = 30};
    for (MessageId id = 1; id <= 30; ++id) {
        running.longest.push_back({.id = id, .running_for = id * 1s});
    }
    const std::vector<backend::StoredReport> reports{
        {{}, "new", now - 1s, to_report(20s, {.finished = 200}, running)},
        {{}, "ended", now - 20s, to_report(60s, {.finished = 600}, running)}};
    const std::vector<RunnerInfo> live{{.id = "new", .host = "web", .pid = 7}};
    const GroupActivity activity = sum_reports(reports, live, now);
    CHECK_THAT(activity.rate_of(activity.finished), Catch::Matchers::WithinAbs(10, 1e-4));
    CHECK(activity.running_count == 30);
    REQUIRE(activity.running.size() == limits::running_listed_max);
    CHECK(activity.running[0].running_for == 30s);
    CHECK(activity.running[0].where == "web:7");
}

TEST_CASE("a series sums the counts of each step, and carries levels over the gaps") {
    const Time hour(1'000h);
    const std::vector<backend::StoredSample> stored{
        {{}, hour - 5h, {.finished = 100}, to_stored(SampleLevels{.backlog = 7})},
        {{}, hour - 5min, {.finished = 1}, to_stored(SampleLevels{.backlog = 8})},
        {{}, hour - 1min, {.finished = 2}}};
    const SampleSeries series = to_series(stored, {.last = 11min, .step = 5min}, hour + 20s);
    REQUIRE(series.samples.size() == 3);
    const auto summary = [&](std::size_t i) {
        const Sample& sample = series.samples[i];
        return std::vector<std::int64_t>{(sample.at - hour) / 1min, sample.length / 1s,
                                         sample.counts.finished, sample.levels.value().backlog};
    };
    CHECK(summary(0) == std::vector<std::int64_t>{-10, 300, 0, 7});
    CHECK(summary(1) == std::vector<std::int64_t>{-5, 300, 3, 8});
    CHECK(summary(2) == std::vector<std::int64_t>{0, 20, 0, 8});
}

TEST_CASE("levels are written only when they change, and a new leader counts nothing twice") {
    const TestDatabase database(Engine::sqlite);
    const Client client(database.config());
    client.declare({}, StreamSpec{.name = "jobs"});
    const Stream jobs = client.stream("jobs");
    jobs.declare({}, {.name = "g"});
    const SqlSession session = database.session();
    const Time start = step_start(client.now({})) - 10min;
    LevelSampler sampler;
    const auto writes_at = [&](Duration offset) {
        Overview overview = read_overview({}, client);
        overview.now = start + offset;
        const std::int64_t before = session.number("PRAGMA data_version");
        sampler.sample({}, *client.session(), overview);
        return session.number("PRAGMA data_version") != before;
    };
    CHECK_FALSE(writes_at(0s));
    CHECK_FALSE(writes_at(1min));
    jobs.produce("1");
    CHECK(writes_at(2min));
    CHECK_FALSE(writes_at(2min + 5s));  // the backlog has only aged
    sampler = {};
    CHECK_FALSE(writes_at(2min + 10s));
    jobs.produce("2");
    jobs.group("g").rewind({}, Start::head);
    sampler = {};
    CHECK(writes_at(3min));
    CHECK_FALSE(writes_at(4min));

    const SampleSeries series = jobs.group("g").samples({}, {.last = 15min});
    const auto first = std::ranges::find(series.samples, start + 2min, &Sample::at);
    CHECK(first[0].counts.produced == 1);
    CHECK(first[0].levels.value().backlog == 1);
    CHECK(first[1].counts.produced == 1);
    CHECK(series.samples.back().levels.value().backlog == 0);
}

}  // namespace summaries_test
