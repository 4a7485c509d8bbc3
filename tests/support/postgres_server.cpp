#include "support/postgres_server.hpp"

#include <glob.h>

#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>

#include "support/loopback.hpp"

namespace weir::test {
namespace {

// The last match of `pattern`, unless the environment variable overrides it.
std::string locate(const char* variable, const char* pattern) {
    if (const char* chosen = std::getenv(variable)) {
        return chosen;
    }
    glob_t found{};
    std::string path =
        glob(pattern, 0, nullptr, &found) == 0 ? found.gl_pathv[found.gl_pathc - 1] : "";
    globfree(&found);
    if (path.empty()) {
        throw std::runtime_error(fmt::format(
            "nothing matches {}: run `scripts/need test`, or set {}", pattern, variable));
    }
    return path;
}

std::string postgres_program(const char* name) {
    return locate("WEIR_TEST_POSTGRES_BIN", "/usr/lib/postgresql/*/bin") + "/" + name;
}

}  // namespace

PostgresServer::PostgresServer(Arguments settings, const Arguments& initdb_options)
    : settings_(std::move(settings)), port_(free_port()) {
    Arguments arguments{"--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"};
    arguments.insert(arguments.end(), initdb_options.begin(), initdb_options.end());
    create_with("initdb", arguments);
}

PostgresServer::PostgresServer(StandbyOf primary) : port_(free_port()) {
    create_with("pg_basebackup", {"--dbname=" + postgres_url(primary.port), "--checkpoint=fast",
                                  "--write-recovery-conf"});
}

void PostgresServer::create_with(const char* program, Arguments arguments) {
    give_to_unprivileged(folder_.path());
    arguments.insert(arguments.begin(), {postgres_program(program), "--pgdata=data", "--no-sync"});
    const Finished made = run(arguments, {.folder = folder_.path(), .unprivileged = true});
    if (made.status != 0) {
        throw std::runtime_error(fmt::format("{} failed: {}", program, made.err));
    }
    start();
}

PostgresServer& PostgresServer::shared() {
    static PostgresServer server;
    return server;
}

void PostgresServer::start(const ProcessOptions& options) {
    // A crash of the server keeps the kernel's cache, so no test needs fsync.
    Arguments argv{postgres_program("postgres"),
                   "-D",
                   "data",
                   fmt::format("--port={}", port_),
                   "--listen_addresses=127.0.0.1",
                   "--unix_socket_directories=",
                   "--fsync=off",
                   "--shared_buffers=64MB",
                   "--max_connections=200"};
    for (const std::string& setting : settings_) {
        argv.push_back("--" + setting);
    }
    process_.emplace(argv, ProcessOptions{.env = options.env,
                                          .folder = folder_.path(),
                                          .unprivileged = true,
                                          .end_signal = SIGQUIT});
    process_->wait_for_line("database system is ready to accept");
}

void PostgresServer::stop() { process_->stop(SIGINT); }
void PostgresServer::crash() { process_->stop(SIGQUIT); }

PgBouncer::PgBouncer(int server_port) : port_(free_port()) {
    give_to_unprivileged(folder_.path());
    // Round robin moves a client between server connections, so that session state shows at once.
    give_to_unprivileged(folder_.write("pgbouncer.ini", fmt::format(R"([databases]
* = host=127.0.0.1 port={} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
max_client_conn = 400
)",
                                                                    server_port, port_)));
    process_.emplace(
        Arguments{locate("WEIR_TEST_PGBOUNCER", "/usr/sbin/pgbouncer"), "pgbouncer.ini"},
        ProcessOptions{.folder = folder_.path(), .unprivileged = true});
    process_->wait_for_line("process up");
}

PgBouncer& PgBouncer::shared() {
    static PgBouncer pooler(PostgresServer::shared().port());
    return pooler;
}

std::string postgres_url(int port, const std::string& database, const std::string& user) {
    return fmt::format("postgresql://{}@127.0.0.1:{}/{}", user, port, database);
}

}  // namespace weir::test
