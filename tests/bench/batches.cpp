// Producing in batches, and draining what that stored.
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <list>
#include <random>

#include "cases.hpp"
#include "usage.hpp"
#include "yardsticks.hpp"

namespace weir::bench {
namespace {

// The sides take turns of this many messages, so that a slow spell of the disk hits them alike.
constexpr std::size_t turn_size = range_size;

constexpr int batch_rounds = 11;  // the rivals are within a few percent, and a round varies by more

struct Rival {
    std::unique_ptr<Yardstick> (*open)(const test::TestDatabase&);
    Figure produce;
    Figure drain;
};

std::vector<Rival> rivals_on(Engine engine) {
    const std::string produce = on(engine, "batch produce");
    const std::string drain = on(engine, "drain");
    if (engine == Engine::sqlite) {
        return {{bare_sqlite,
                 {produce, "/s", "a bare insert", at_least(0.8)},
                 {drain, "/s", "a bare read with a cursor", at_least(0.8)}}};
    }
    return {
        {pgq, {produce, "/s", "PgQ by COPY", at_least(1.2)}, {drain, "/s", "PgQ", at_least(1.5)}},
        {bare_postgres,
         {produce, "/s", "a bare insert", at_least(0.9)},
         {drain, "/s", "a bare read"}}};
}

// One rival in one round.
struct Side {
    Side(Rival& of, Engine engine)
        : rival(of), database(durable_database(engine)), yardstick(rival.open(database)) {}

    Rival& rival;
    test::TestDatabase database;
    std::unique_ptr<Yardstick> yardstick;
    double seconds = 0;
};

void batch_round(Engine engine, std::vector<Rival>& rivals, std::size_t count) {
    // Like its rivals, Weir has its connection and its payloads before the clock starts.
    const Rig rig(engine);
    require(rig.head() == 0, "the stream did not start empty");
    const std::vector<Message> batch = batch_of_messages();
    std::list<Side> sides;
    for (Rival& rival : rivals) {
        sides.emplace_back(rival, engine);
    }

    double seconds = 0;
    std::vector<std::function<void()>> turns{
        [&] { seconds += seconds_of([&] { rig.fill(turn_size, batch); }); }};
    for (Side& side : sides) {
        turns.emplace_back([&side] {
            side.seconds += seconds_of([&] {
                for (std::size_t i = 0; i < turn_size; i += batch_size) {
                    side.yardstick->produce();
                }
            });
        });
    }
    // In a fixed order, a cost that comes at regular intervals might always fall to one side.
    std::mt19937 random(std::random_device{}());
    for (std::size_t done = 0; done < count; done += turn_size) {
        std::ranges::shuffle(turns, random);
        for (const auto& turn : turns) {
            turn();
        }
    }

    const auto rate = [&](double length) { return static_cast<double>(count) / length; };
    const double drained = rig.drain().rate;
    for (Side& side : sides) {
        side.rival.produce.ours.push_back(rate(seconds));
        side.rival.produce.theirs.push_back(rate(side.seconds));
        side.rival.drain.ours.push_back(drained);
        side.rival.drain.theirs.push_back(drain_rate(*side.yardstick, side.database, count));
    }
}

struct Imported {
    double rate;
    double megabytes;
};

Imported import_lines(Engine engine, std::size_t count) {
    const Rig rig(engine);
    const std::string path = rig.weir().folder().file("messages.jsonl");
    {
        std::ofstream file(path);
        for (std::size_t i = 0; i < count; ++i) {
            file << payload() << '\n';
        }
    }
    sync();
    settle(rig.database());
    double megabytes = 0;
    const double seconds = seconds_of([&] {
        test::Process command = rig.weir().start({"produce", "jobs", "--file", path});
        megabytes = run_to_end(command);
    });
    require(rig.head() == count, "not every line was stored once");
    return {static_cast<double>(count) / seconds, megabytes};
}

}  // namespace

void batches(Report& report, Engine engine) {
    std::vector<Rival> rivals = rivals_on(engine);
    for (int round = 0; round < batch_rounds; ++round) {
        batch_round(engine, rivals, scaled(1'000'000));
    }
    for (const Figure Rival::* figure : {&Rival::produce, &Rival::drain}) {
        for (const Rival& rival : rivals) {
            report.add(rival.*figure);
        }
    }
}

void file_import(Report& report, Engine engine) {
    const std::size_t count = scaled(1'000'000);
    Figure rate{on(engine, "`produce --file` of a million lines"), "/s", "the client's batches",
                at_least(0.8)};
    Figure memory{on(engine, "its memory"), "MB", "a fifth of the lines", below(1.2)};
    for (int round = 0; round < more_rounds; ++round) {
        // Half of the client's work comes before the command, and half after it.
        const Rig client(engine);
        const auto half = [&] {
            settle(client.database());
            return seconds_of([&] { client.fill(count / 2); });
        };
        const double first_half = half();
        const Imported whole = import_lines(engine, count);
        rate.theirs.push_back(static_cast<double>(count) / (first_half + half()));
        rate.ours.push_back(whole.rate);
        memory.ours.push_back(whole.megabytes);
        memory.theirs.push_back(import_lines(engine, count / 5).megabytes);
    }
    report.add(rate);
    report.add(memory);
}

}  // namespace weir::bench
