#include "rig.hpp"

#include <fmt/core.h>

#include "support/paths.hpp"
#include "usage.hpp"

namespace weir::bench {

std::string to_toml(const Setup& setup) {
    const std::string handler =
        setup.exec ? fmt::format("handler = 'exec'\nsettings.command = ['python3', {}, '{}']",
                                 to_json(test::source_path("tests/bench/tally.py")), tally_name)
                   : fmt::format("handler = {}\nsettings = {{ file = '{}'{} }}",
                                 to_json(test::build_path("tests/handlers/tally.so")), tally_name,
                                 setup.tally);
    return fmt::format("{}[[consumer]]\nstream = 'jobs'\ngroup = 'workers'\n{}\n{}\n",
                       test::stream_toml("jobs", setup.stream), handler, setup.consumer);
}

Rig::Rig(Engine engine, const Setup& setup)
    : database_(durable_database(engine)),
      weir_(database_, to_toml(setup)),
      jobs_(Client(database_.config()).stream("jobs")) {
    weir_.ok({"apply"});
}

std::vector<Message> batch_of_messages(std::size_t keys) {
    std::vector<Message> batch(batch_size, {.payload = payload()});
    for (std::size_t i = 0; keys > 0 && i < batch.size(); ++i) {
        batch[i].fields.key = fmt::format("key-{}", i % keys);
    }
    return batch;
}

void Rig::fill(std::size_t count, std::span<const Message> batch) const {
    for (std::size_t done = 0; done < count; done += batch.size()) {
        jobs_.produce({}, batch);
    }
}

Drained Rig::drain(std::size_t runners) const {
    settle(database_);
    Drained drained;
    const double seconds = seconds_of([&] {
        std::vector<test::Process> running;
        while (running.size() < runners) {
            running.push_back(weir_.start({"--drain"}));
        }
        for (test::Process& runner : running) {
            drained.megabytes = std::max(drained.megabytes, run_to_end(runner));
        }
    });
    const std::size_t count = head();
    read_tally(weir_.folder().file(tally_name), count);
    drained.rate = static_cast<double>(count) / seconds;
    return drained;
}

test::Process Rig::start() const {
    test::Process runner = weir_.start();
    runner.wait_for_line("consumer started");
    return runner;
}

void Rig::catch_up(std::size_t count) const {
    require(test::eventually(
                [&] { return std::cmp_equal(jobs_.group("workers").get({}).committed, count); }),
            "the runner did not catch up");
}

std::vector<Handled> Rig::finish(test::Process& runner, std::size_t count) const {
    catch_up(count);
    runner.signal(SIGTERM);
    run_to_end(runner);
    return read_tally(weir_.folder().file(tally_name), count);
}

}  // namespace weir::bench
