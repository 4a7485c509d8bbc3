#include "chaos/harness/cluster.hpp"

#include <fmt/core.h>

#include <weir/client.hpp>

#include "chaos/harness/config.hpp"
#include "support/paths.hpp"

namespace weir::chaos {
namespace {

using Role = Seat::Role;

// A crash loses the commits that did not ask to be durable. With segments of 1 MiB, a cap on file
// size can spare the WAL and strike only the tables. A server that is going down waits for
// connections that a proxy has stalled before their login.
std::unique_ptr<test::PostgresServer> make_server(test::Engine engine) {
    if (engine == test::Engine::sqlite) {
        return nullptr;
    }
    return std::make_unique<test::PostgresServer>(
        test::Arguments{"synchronous_commit=off", "wal_writer_delay=10s", "max_wal_size=32MB",
                        "authentication_timeout=3s"},
        test::Arguments{"--wal-segsize=1"});
}

std::string last_lines(const std::string& text) {
    constexpr std::size_t bytes_max = 1'500;
    return text.substr(text.size() - std::min(text.size(), bytes_max));
}

Stamp next_occurrence(const Client& client, const std::string& schedule) {
    return client.scheduler(schedule).get({}).next_at.time_since_epoch().count();
}

}  // namespace

Cluster::Cluster(test::Engine engine, std::uint64_t seed)
    : seed_(seed),
      server_(make_server(engine)),
      database_(server_ ? std::make_unique<test::TestDatabase>(*server_)
                        : std::make_unique<test::TestDatabase>(engine)),
      direct_(database_->config()),
      deployment_(*database_, workload_toml()),
      journal_(deployment_.folder().file(journal_name)) {
    deployment_.ok({"apply"});
    database_->sql("CREATE TABLE orders (serial bigint)");
    if (server_) {
        database_->sql("CHECKPOINT");
        database_->set("url", "${CHAOS_URL}");
    }
    for (const char* name : schedule_names) {
        evidence_.schedules[name].first = next_occurrence(Client(direct_), name);
    }
    database_->set("timeout", Duration(call_timeout));
    deployment_.configure(workload_toml());
    for (const Role role :
         {Role::runner, Role::runner, Role::runner, Role::client, Role::client, Role::sql}) {
        Seat& seat = seats_.emplace_back();
        seat.role = role;
        if (server_) {
            seat.proxy.emplace(server_->port());
        }
    }
}

void Cluster::launch(Seat& seat) {
    seat.number = ++launched_;
    seat.asked_to_stop = false;
    test::ProcessOptions options{.env = {{process_variable, std::to_string(seat.number)}},
                                 .folder = deployment_.folder().path()};
    if (server_) {
        const int port = seat.proxy ? seat.proxy->port() : server_->port();
        options.env["CHAOS_URL"] = test::postgres_url(port, database_->name());
    }
    seat.process =
        seat.role == Role::runner
            ? deployment_.start({}, options)
            : test::Process({test::build_path("tests/chaos/chaos_producer"),
                             seat.role == Role::sql ? "sql" : "client", std::to_string(seed_)},
                            options);
}

void Cluster::supervise() {
    for (Seat& seat : seats_) {
        if (seat.process && !seat.process->running()) {
            bury(seat);
        }
        if (!seat.process) {
            launch(seat);
        }
    }
}

void Cluster::kill(Seat& seat) {
    if (seat.process && seat.process->running()) {
        evidence_.ends[seat.number].killed = true;
        seat.process->signal(SIGKILL);
    }
    bury(seat);
}

// Waits for the seat's process to end, and notes an end that nothing explains.
void Cluster::bury(Seat& seat) {
    if (!seat.process) {
        return;
    }
    const test::Finished end = seat.process->wait();
    // A runner exits 1 if it can't reach its database at the start, and a stop may come before it
    // handles signals.
    const bool never_started =
        seat.role == Role::runner &&
        (end.status == 1 || (seat.asked_to_stop && end.status == 128 + SIGTERM)) &&
        end.err.find("consumer started") == std::string::npos;
    if (!evidence_.ends[seat.number].killed && !never_started &&
        !(seat.asked_to_stop && end.status == 0)) {
        evidence_.mishaps.push_back(fmt::format("process {} ended with status {}: {}", seat.number,
                                                end.status, last_lines(end.err)));
    }
    if (seat.role == Role::runner) {
        keep_log(seat);
    }
    seat.process.reset();
}

void Cluster::keep_log(const Seat& seat) {
    std::vector<Loss>& losses = evidence_.ends[seat.number].losses;
    for (const test::LogLine& line : seat.process->log()) {
        const std::string code = line["code"];
        if (!code.empty() && line["level"] != "INFO") {
            ++evidence_.warnings[code];
        }
        const GroupName group = group_named(line["group"]);
        if (code == "SQL0003" || code == "SQL0105" || code == "SQL0242") {
            losses.push_back({group, std::stoll(line["low"]), std::stoll(line["high"])});
        } else if (code == "SQL0248") {
            const MessageId id = std::stoll(line["message_id"]);
            losses.push_back({.group = group, .low = id - 1, .high = id, .handed_back = true});
        }
    }
}

// One that was stuck would go unnoticed while the others did its work.
void Cluster::await_every_process() {
    const std::map<Role, std::vector<std::string_view>> duties{
        {Role::runner, {"all", "ordered", "exclusive", "echoes"}},
        {Role::client, {"new messages", "duplicates"}},
        {Role::sql, {"new messages"}}};
    std::set<std::pair<std::int32_t, std::string_view>> seen;
    std::string missing = "no note came";
    const auto all_seen = [&](const Note& note) {
        if (note.kind == Note::Kind::succeeded) {
            seen.emplace(note.process, name_of(note.group));
        } else if (note.kind == Note::Kind::acknowledged || note.kind == Note::Kind::repeated) {
            seen.emplace(note.process,
                         note.kind == Note::Kind::repeated ? "duplicates" : "new messages");
        }
        supervise();
        for (const Seat& seat : seats_) {
            for (const std::string_view duty : duties.at(seat.role)) {
                if (!seen.contains({seat.number, duty})) {
                    missing = fmt::format("process {} did nothing for: {}", seat.number, duty);
                    return false;
                }
            }
        }
        return true;
    };
    if (!journal_.await(all_seen, test::patience)) {
        evidence_.mishaps.push_back("after the faults, " + missing);
    }
}

std::int64_t Cluster::work_left() const {
    const Client client(direct_);
    std::int64_t left = client.outbox({}).depth;
    for (const GroupStatus& group : client.groups({})) {
        const ExceptionCounts& rows = group.exceptions;
        left += group.backlog() + rows.ready + rows.inflight + rows.deferred;
    }
    return left;
}

void Cluster::await_drained() {
    for (std::int64_t left = work_left(); left > 0;) {
        const std::int64_t before = left;
        if (!test::eventually([&] { return (left = work_left()) < before; })) {
            evidence_.mishaps.push_back(fmt::format("the drain stood still, with {} left", left));
            return;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
}

// A server may still be running the last request of a client that has gone.
void Cluster::await_no_connections() const {
    const test::SqlSession session = database_->session();
    if (!test::eventually([&] {
            return session.number(
                       "SELECT count(*) FROM pg_stat_activity "
                       "WHERE backend_type = 'client backend'") == 1;
        })) {
        throw std::runtime_error("connections outlived their processes");
    }
}

Evidence Cluster::finish() {
    supervise();
    await_every_process();
    for (const char* name : schedule_names) {
        Client(direct_).scheduler(name).suspend({});
        evidence_.schedules[name].next = next_occurrence(Client(direct_), name);
    }
    for (Seat& seat : seats_) {
        if (seat.role != Role::runner) {
            kill(seat);
        }
    }
    await_drained();
    for (Seat& seat : seats_) {
        seat.ask_to_stop();
    }
    for (Seat& seat : seats_) {
        bury(seat);
        seat.proxy.reset();
    }
    if (server_) {
        await_no_connections();
    }
    // A killed producer's last write may have landed after the drain.
    if (evidence_.mishaps.empty() && work_left() > 0) {
        Seat& seat = seats_.front();
        launch(seat);
        await_drained();
        kill(seat);
    }
    evidence_.notes = journal_.take();
    read_views(*database_, evidence_);
    return std::move(evidence_);
}

}  // namespace weir::chaos
