#include "bench.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <future>

#include <fmt/core.h>

namespace weir::bench {
namespace {

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values.at(values.size() / 2);
}

std::string summary(const std::vector<double>& values) {
    const auto [low, high] = std::ranges::minmax(values);
    const double middle = median(values);
    return fmt::format("{:>10.{}f} ±{:>2.0f}%", middle, middle < 100 ? 2 : 0,
                       50 * (high - low) / middle);
}

}  // namespace

const std::string& payload() {
    static const std::string text = [] {
        std::string json = R"({"invoice":70412,"customer":"customer-42","amount":129.95,"note":")";
        while (json.size() < 254) {
            json += static_cast<char>('a' + json.size() * 7 % 26);
        }
        return json + "\"}";
    }();
    return text;
}

test::TestDatabase durable_database(test::Engine engine) {
    if (engine == test::Engine::sqlite) {
        return test::TestDatabase(engine);
    }
    static const test::PostgresServer server({"fsync=on", "synchronous_commit=on",
                                              "full_page_writes=on", "shared_buffers=1GB",
                                              "max_wal_size=4GB"});
    return test::TestDatabase(server);
}

std::string jobs_toml(const std::string& consumer_lines) {
    return test::stream_toml("jobs") +
           "[[consumer]]\nstream = 'jobs'\ngroup = 'workers'\nhandler = 'discard'\n" +
           consumer_lines;
}

void fill(const Stream& stream, std::size_t count, std::size_t keys, const std::string& text) {
    std::vector<Message> batch(batch_size, {.payload = text});
    for (std::size_t i = 0; keys > 0 && i < batch.size(); ++i) {
        batch[i].fields.key = fmt::format("key-{}", i % keys);
    }
    for (std::size_t done = 0; done < count; done += batch.size()) {
        stream.produce({}, batch);
    }
}

double seconds_of(const std::function<void()>& work) {
    const Instant start = steady_now();
    work();
    return std::chrono::duration<double>(steady_now() - start).count();
}

double rate_of(std::size_t threads, Duration length, const std::function<void(std::size_t)>& step) {
    std::atomic<std::size_t> calls = 0;
    const double seconds = seconds_of([&] {
        const Instant end = steady_now() + length;
        std::vector<std::future<void>> running;
        running.reserve(threads);
        for (std::size_t thread = 0; thread < threads; ++thread) {
            running.push_back(std::async(std::launch::async, [&, thread] {
                for (; steady_now() < end; ++calls) {
                    step(thread);
                }
            }));
        }
        for (std::future<void>& each : running) {
            each.get();
        }
    });
    return static_cast<double>(calls) / seconds;
}

void require(bool holds, const std::string& what) {
    if (!holds) {
        throw std::runtime_error("wrong result: " + what);
    }
}

void Comparison::print() const {
    fmt::print("{:<46}{} {:<6}{}  {:>5.2f}x  {}\n", name, summary(ours), unit, summary(theirs),
               median(ours) / median(theirs), yardstick);
    std::fflush(stdout);
}

}  // namespace weir::bench
