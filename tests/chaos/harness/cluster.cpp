#include "chaos/harness/cluster.hpp"

#include <fmt/core.h>

#include <weir/client.hpp>

#include "chaos/harness/config.hpp"
#include "support/loopback.hpp"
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

// Those of producers are as chaos_producer takes them.
constexpr std::array role_names{"runner", "client", "sql", "streams", "forking", "python", "node"};
std::string role_name(Role role) { return role_names.at(static_cast<std::size_t>(role)); }

}  // namespace

Cluster::Cluster(test::Engine engine, std::uint64_t seed, test::Release origin)
    : seed_(seed),
      // A handler that was built for release 1 stays in use after an upgrade.
      workload_(workload_toml(test::program_of(origin, "chaos", "chaos_handler.so"))),
      server_(make_server(engine)),
      database_(server_ ? std::make_unique<test::TestDatabase>(*server_)
                        : std::make_unique<test::TestDatabase>(engine)),
      direct_(database_->config()),
      deployment_(*database_),
      journal_(deployment_.folder().file(journal_name)) {
    deployment_.configure(workload_);
    test::run_command(origin, deployment_, {"apply"});
    database_->sql("CREATE TABLE orders (serial bigint)");
    for (const char* name : schedule_names) {
        const Value schedule = test::run_command(origin, deployment_, {"scheduler", "get", name});
        evidence_.schedules[name].first =
            parse_time(to_text(schedule["next_at"])).value().time_since_epoch().count();
    }
    if (server_) {
        database_->sql("CHECKPOINT");
        database_->set("url", "${CHAOS_URL}");
    }
    database_->set("timeout", Duration(call_timeout));
    deployment_.configure(workload_);
    for (const Role role : {Role::runner, Role::runner, Role::runner, Role::client, Role::client,
                            Role::sql, Role::streams}) {
        add_seat(role, origin);
    }
    if (origin == test::Release::current) {
        note_step(MigrationStep::Kind::created);
        start_full_workload();
        start_format_2_workload();
    } else {
        note_step(MigrationStep::Kind::created_by_release_1);
    }
}

void Cluster::start_full_workload() {
    add_seat(Role::forking, test::Release::current);
    operator_.emplace(direct_, logs_.file("operator.log"));
}

void Cluster::start_format_2_workload() {
    deployment_.configure(workload_ + format_2_toml());
    feeder_.emplace(direct_, logs_.file("feeder.log"));
    flow_driver_.emplace(*database_, direct_, logs_.file("flow-driver.log"));
}

void Cluster::start_workers() {
    deployment_.configure(workload_ + format_2_toml() + pulling_toml());
    if (const test::Finished applied = start_command({"apply"}).wait(); applied.status != 0) {
        throw std::runtime_error("apply failed: " + applied.err);
    }
    add_seat(Role::python, test::Release::current);
    add_seat(Role::node, test::Release::current);
    evidence_.has_workers = true;
}

void Cluster::add_seat(Role role, test::Release release) {
    Seat& seat = seats_.emplace_back();
    seat.role = role;
    seat.release = release;
    seat.http_port = role == Role::runner ? test::free_port() : 0;
    if (server_) {
        seat.proxy.emplace(server_->port());
    }
}

test::ProcessOptions Cluster::options_through(const std::optional<test::TcpProxy>& proxy) const {
    test::ProcessOptions options{.env = {{"CHAOS_LISTEN", "127.0.0.1:0"}},
                                 .folder = deployment_.folder().path()};
    if (server_) {
        options.env["CHAOS_URL"] =
            test::postgres_url(proxy ? proxy->port() : server_->port(), database_->name());
    }
    return options;
}

test::Process Cluster::start_worker(Role role, test::ProcessOptions options) const {
    std::string urls;
    for (const Seat& seat : seats_) {
        if (seat.role == Role::runner) {
            urls += fmt::format("{}http://127.0.0.1:{}", urls.empty() ? "" : ",", seat.http_port);
        }
    }
    options.env.insert({{"WEIR_URL", urls},
                        {"WEIR_TOKEN", http_token},
                        {"CHAOS_LEASE", format_duration(lease_length)},
                        {"PYTHONPATH", test::source_path("clients/python/src")},
                        {"PYTHONDONTWRITEBYTECODE", "1"}});
    return test::Process(
        role == Role::python
            ? test::Arguments{test::build_path("tools/python/bin/python"),
                              test::source_path("tests/chaos/programs/worker.py")}
            : test::Arguments{"node", test::source_path("tests/chaos/programs/worker.mjs")},
        options);
}

void Cluster::launch(Seat& seat) {
    seat.number = ++launched_;
    seat.asked_to_stop_at.reset();
    test::ProcessOptions options = options_through(seat.proxy);
    options.env[process_variable] = std::to_string(seat.number);
    if (seat.role == Role::runner) {
        options.env["CHAOS_LISTEN"] = fmt::format("127.0.0.1:{}", seat.http_port);
        seat.process = test::start_runner(seat.release, deployment_, {}, options);
    } else if (seat.is_worker()) {
        seat.process = start_worker(seat.role, options);
    } else {
        seat.process = test::Process({test::program_of(seat.release, "chaos", "chaos_producer"),
                                      role_name(seat.role), std::to_string(seed_)},
                                     options);
    }
    seat.log_name = fmt::format("{}-{}{}.log", seat.number, role_name(seat.role),
                                seat.release == test::Release::first ? "-release-1" : "");
}

test::Process Cluster::start_command(const test::Arguments& arguments) const {
    return deployment_.start(arguments, options_through(std::nullopt));
}

void Cluster::note_step(MigrationStep::Kind kind, const std::string& errors) {
    evidence_.migration.push_back({kind, client().tables_version({}).value(), errors});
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
    logs_.write(seat.log_name, end.err);
    evidence_.ends[seat.number].asked_to_stop_at = seat.asked_to_stop_at;
    // A runner exits 1 if it can't reach its database at the start, and a stop may come before it
    // handles signals.
    const bool never_started =
        seat.role == Role::runner &&
        (end.status == 1 || (seat.asked_to_stop_at && end.status == 128 + SIGTERM)) &&
        end.err.find("consumer started") == std::string::npos;
    if (!evidence_.ends[seat.number].killed && !never_started &&
        !(seat.asked_to_stop_at && end.status == 0)) {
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
void Cluster::await_every_process(std::string_view when) {
    std::map<Role, std::vector<std::string_view>> duties{
        {Role::runner,
         {"all", "ordered", "exclusive", "echoes", "expiring", "compacted", "routed"}},
        {Role::client, {"new messages", "duplicates"}},
        {Role::sql, {"new messages"}},
        {Role::streams, {"new messages", "duplicates"}},
        {Role::forking, {"new messages", "children"}},
        {Role::python, {"pulled", "pooled"}},
        {Role::node, {"pulled", "pooled"}}};
    if (feeder_) {
        for (const ControlledGroup& group : controlled_groups) {
            if (!is_pulled(group.name)) {
                duties[Role::runner].push_back(name_of(group.name));
            }
        }
        duties[Role::runner].insert(duties[Role::runner].end(), {"flows", "parts"});
    }
    std::set<std::pair<std::int32_t, std::string_view>> seen;
    std::string missing = "no note came";
    const auto all_seen = [&](const Note& note) {
        if (note.kind == Note::Kind::succeeded) {
            seen.emplace(note.process, name_of(note.group));
        } else if (note.kind == Note::Kind::acknowledged && note.forked) {
            seen.emplace(note.process, "children");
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
        evidence_.mishaps.push_back(fmt::format("{}, {}", when, missing));
    }
}

}  // namespace weir::chaos
