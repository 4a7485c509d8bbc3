// Producing flat out and consuming together, for long enough that retention and checkpoints count.
#include <algorithm>

#include "cases.hpp"
#include "usage.hpp"

namespace weir::bench {
namespace {

// The slope of the straight line that fits best, for each step between samples.
double slope(const Samples& samples) {
    const double middle = static_cast<double>(samples.size() - 1) / 2;
    double covariance = 0;
    double variance = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
        const double x = static_cast<double>(i) - middle;
        covariance += x * samples[i];
        variance += x * x;
    }
    return covariance / variance;
}

// One sample for each batch: from the start of its produce to the call that had its last message.
Samples batch_latencies(const std::vector<Instant>& sent, const std::vector<Handled>& handled) {
    Samples milliseconds;
    for (const auto& [first, last, at] : handled) {
        for (std::size_t batch = (first - 1) / batch_size; batch < last / batch_size; ++batch) {
            milliseconds.push_back(1000 * to_seconds(at - sent[batch]));
        }
    }
    return milliseconds;
}

}  // namespace

void sustained(Report& report) {
    const Duration length = scaled(10min);
    const Rig rig(Engine::postgres, {.stream = "retention = '30s'"});
    const test::SqlSession server = rig.database().session();
    const auto wal_bytes = [&] { return server.number("SELECT pg_current_wal_lsn() - '0/0'"); };
    test::Process runner = rig.start();
    settle(rig.database());

    const std::vector<Message> batch(batch_size, {.payload = payload_of(1000)});
    std::vector<Instant> sent;
    Samples backlogs;  // one for each second
    const std::int64_t wal_before = wal_bytes();
    const Instant start = steady_now();
    for (Instant now = start; now < start + length; now = steady_now()) {
        sent.push_back(now);
        rig.jobs().produce({}, batch);
        if (now - start > std::ssize(backlogs) * 1s) {
            backlogs.push_back(static_cast<double>(rig.jobs().group("workers").get({}).backlog()));
        }
    }
    const std::size_t count = sent.size() * batch_size;
    rig.catch_up(count);
    const double seconds = to_seconds(steady_now() - start);
    const auto wal = static_cast<double>(wal_bytes() - wal_before);
    const auto stored =
        static_cast<double>(server.number("SELECT pg_database_size(current_database())"));
    const double megabytes = peak_megabytes(runner.pid());
    const Samples latencies = batch_latencies(sent, rig.finish(runner, count));

    const auto add = [&](const std::string& what, const char* unit, double value) {
        report.add({.name = "Sustained, " + what, .unit = unit, .ours = {value}});
    };
    add("rate", "/s", static_cast<double>(count) / seconds);
    add("median backlog", "messages", quantile(backlogs, 0.5));
    add("largest backlog", "messages", std::ranges::max(backlogs));
    add("the backlog's trend", "messages a minute", 60 * slope(backlogs));
    add("produce to handler, p50", "ms", quantile(latencies, 0.5));
    add("produce to handler, p99", "ms", quantile(latencies, 0.99));
    add("WAL for each message", "bytes", wal / static_cast<double>(count));
    add("the database at the end", "MB", stored / 1e6);
    add("the runner's memory", "MB", megabytes);
}

}  // namespace weir::bench
