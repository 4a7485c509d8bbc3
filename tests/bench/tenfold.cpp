// Whether each feature of jobs and workers keeps its pace at ten times its usual size.
#include <fmt/core.h>

#include "cases.hpp"
#include "pull_rig.hpp"

namespace weir::bench {
namespace {

constexpr const char* fair_line = "dispatch = 'fair'";

double per_second(std::size_t count, const std::function<void()>& work) {
    return static_cast<double>(count) / seconds_of(work);
}

double rate_by_pull_size(Engine engine, std::size_t size) {
    constexpr std::size_t count = 20'000;
    const test::TestDatabase database = durable_database(engine);
    const PullRig rig(database);
    PlainWorker worker(rig, count);
    rig.fill(count);
    ApiConnection connection(rig);
    const double rate = per_second(count, [&] {
        for (std::size_t done = 0; done < count; worker.acknowledge(connection)) {
            PlainWorker::pull(connection, size, "plain");
            done += worker.handle(connection);
        }
    });
    worker.require_complete();
    return rate;
}

// Pulls of one message each, none of which is settled until all are out.
double rate_of_open_leases(Engine engine, std::size_t count, const GroupConfig& config) {
    const test::TestDatabase database = durable_database(engine);
    const PullRig rig(database);
    PlainWorker worker(rig, count, config);
    rig.jobs().produce({}, std::span<const Message>(batch_of_messages(count)).first(count));
    ApiConnection connection(rig);
    const double rate = per_second(count, [&] {
        for (std::size_t done = 0; done < count; done += worker.handle(connection)) {
            PlainWorker::pull(connection, 1, "plain");
        }
    });
    worker.acknowledge(connection);
    worker.require_complete();
    return rate;
}

double rate_of_steps(Engine engine, std::size_t count) {
    const test::TestDatabase database = durable_database(engine);
    const PullRig rig(database);
    rig.jobs().declare({}, {.name = "workers"});
    rig.fill(1);
    ApiConnection connection(rig);
    PlainWorker::pull(connection, 1, "plain");
    const Value reply = parse_json(connection.receive());
    const std::string receipt = to_json(reply["messages"].get<Array>().at(0)["receipt"]);
    const double rate = per_second(count, [&] {
        for (std::size_t step = 0; step < count; ++step) {
            connection.post(
                "settle",
                fmt::format(
                    R"({{"items":[{{"receipt":{0},"type":"step","name":"{1}","value":{1}}}]}})",
                    receipt, step));
            PlainWorker::confirm(connection, 1);
        }
    });
    require(rig.jobs().message({}, 1).groups.at(0).job.steps.size() == count,
            "not every step was stored");
    return rate;
}

double rate_of_signals(Engine engine, std::size_t count) {
    const Rig rig(engine);
    rig.jobs().produce(payload());
    return per_second(count, [&] {
        for (std::size_t signal = 0; signal < count; ++signal) {
            require(rig.jobs().signal({}, 1, std::to_string(signal), "true"),
                    "a signal was not stored");
        }
    });
}

double rate_of_cancels(Engine engine, std::size_t count) {
    const Rig rig(engine);
    rig.fill(count);
    return per_second(count, [&] {
        for (MessageId id = 1; std::cmp_less_equal(id, count); ++id) {
            require(rig.jobs().cancel({}, id).at(0).status == CancelStatus::cancelled,
                    "a message was not cancelled");
        }
    });
}

double rate_of_once(Engine engine, std::size_t count) {
    const Rig rig(engine);
    rig.fill(count);
    const test::SqlSession session = rig.database().session();
    const char* sql = engine == Engine::sqlite
                          ? "INSERT INTO weir_once (stream, group_name, message_id) VALUES "
                            "('jobs', 'workers', {})"
                          : "SELECT weir.once('jobs', 'workers', {})";
    return per_second(count, [&] {
        session.run("BEGIN");
        for (std::size_t id = 1; id <= count; ++id) {
            session.run(fmt::format(fmt::runtime(sql), id));
        }
        session.run("COMMIT");
    });
}

double rate_of_fair_drain(Engine engine, const char* line, std::size_t count, std::size_t tenants) {
    const Rig rig(engine, {.consumer = line});
    rig.fill_for_tenants(count, tenants);
    return rig.drain().rate;
}

// In megabytes.
double rate_of_bytes(Engine engine, std::size_t size) {
    constexpr std::size_t megabytes = 50;
    const Rig rig(engine);
    const MessageFields fields{.content_type = "application/octet-stream"};
    const std::string bytes(size, '\xfe');
    return per_second(megabytes, [&] {
        for (std::size_t done = 0; done < megabytes * 1'000'000; done += size) {
            const MessageId id = rig.jobs().produce(bytes, fields).message_id;
            require(rig.jobs().message({}, id).message.payload == bytes, "the bytes changed");
        }
    });
}

}  // namespace

void tenfold(Report& report, Engine engine) {
    // `what` has a {} for the size.
    const auto compare = [&](const char* what, std::size_t usual, const auto& rate) {
        report.add({on(engine, fmt::format(fmt::runtime(what), 10 * usual)),
                    "/s",
                    std::to_string(usual),
                    at_least(0.7),
                    {rate(engine, 10 * usual)},
                    {rate(engine, usual)}});
    };
    const auto open_leases = [](const GroupConfig& config) {
        return [config](Engine its_engine, std::size_t count) {
            return rate_of_open_leases(its_engine, count, config);
        };
    };
    compare("messages in pulls of {}", 100, rate_by_pull_size);
    compare("pulls up to {} open leases", 100, open_leases({}));
    compare("pulls up to {} open leases on ordered keys", 100,
            open_leases({.message = {.concurrency = Concurrency::ordered}}));
    compare("pulls up to {} open leases under `running`", 100,
            open_leases({.flow = {.limits = {.running = 10'000}}}));
    compare("steps of a job that has {}", 200, rate_of_steps);
    compare("signals to a message that gets {}", 200, rate_of_signals);
    compare("cancels of {} messages", 200, rate_of_cancels);
    compare("`once` for {} messages", 2'000, rate_of_once);
    compare("fair drain of {} messages", 20'000, [](Engine its_engine, std::size_t count) {
        return rate_of_fair_drain(its_engine, fair_line, count, 10);
    });
    compare("drain of {} tenants under `tenant_running`", 100,
            [](Engine its_engine, std::size_t tenants) {
                return rate_of_fair_drain(its_engine, "limits.tenant_running = 2", 10'000, tenants);
            });
    compare("megabytes stored and read, in payloads of {} bytes", 100'000, rate_of_bytes);
}

}  // namespace weir::bench
