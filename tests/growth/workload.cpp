#include "growth/workload.hpp"

#include <sqlite3.h>

#include <atomic>

#include "client/session.hpp"
#include "support/catch.hpp"
#include "support/eventually.hpp"
#include "support/postgres_server.hpp"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

std::atomic<std::int64_t> sqlite_steps = 0;
std::atomic<std::int64_t> sqlite_commits = 0;
std::function<void()> sqlite_commit_hook;

// SQLite calls this for each connection that the process opens, the backend's included.
int watch_connection(sqlite3* connection, char** /*error*/, const sqlite3_api_routines* /*api*/) {
    const auto at_end = [](unsigned /*event*/, void* /*data*/, void* statement, void* /*time*/) {
        sqlite_steps += sqlite3_stmt_status(static_cast<sqlite3_stmt*>(statement),
                                            SQLITE_STMTSTATUS_VM_STEP, 1);
        return 0;
    };
    const auto at_commit = [](void* /*data*/) {
        ++sqlite_commits;
        if (sqlite_commit_hook) {
            sqlite_commit_hook();
        }
        return 0;
    };
    sqlite3_commit_hook(connection, at_commit, nullptr);
    return sqlite3_trace_v2(connection, SQLITE_TRACE_PROFILE, at_end, nullptr);
}

TestDatabase watched_database(Engine engine) {
    if (engine == Engine::sqlite) {
        sqlite3_auto_extension(reinterpret_cast<void (*)()>(watch_connection));
        return TestDatabase(engine);
    }
    // Autovacuum's work would be counted too.
    static const PostgresServer server({"autovacuum=off"});
    return TestDatabase(server, TestDatabase::Afterwards::drop);
}

}  // namespace

Workload::Workload(Engine engine, const StreamSpec& spec)
    : database_(watched_database(engine)), client_(std::in_place, database_.config()) {
    client_->migrate({});
    stream = backend().streams().declare({}, spec).after.id;
    group = backend().groups().declare({}, stream, {.name = "workers"}).after.id;
}

backend::Backend& Workload::backend() const { return client_->session()->backend({}); }

Work Workload::work_of(const std::function<void()>& call) {
    const Work before = work_so_far();
    call();
    const Work after = work_so_far();
    return {.total = after.total - before.total, .writes = after.writes - before.writes};
}

Work Workload::work_so_far() {
    if (database_.is_sqlite()) {
        return {.total = sqlite_steps, .writes = sqlite_commits};
    }
    // A connection reports its statistics when it ends.
    client_.reset();
    const SqlSession session = database_.session();
    REQUIRE(eventually([&] {
        return session.number(R"(SELECT count(*) FROM pg_stat_activity
                                 WHERE datname = current_database() AND pid <> pg_backend_pid()
                                   AND backend_xmin IS NULL)") == 0;
    }));
    client_.emplace(database_.config());
    return {.total = session.number(R"(
                SELECT (SELECT sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0))
                        FROM pg_statio_user_tables)
                     + (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
                     + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes))"),
            .writes = session.number("SELECT pg_snapshot_xmax(pg_current_snapshot())")};
}

void Workload::leave_as(std::vector<backend::Unfinished> rows) const {
    std::vector<backend::NewRow> messages;
    messages.reserve(rows.size());
    for (const backend::Unfinished& row : rows) {
        messages.push_back({.payload = "1", .key = row.key});
    }
    const std::vector<Produced> produced =
        backend().log().append({}, stream, next_token(), messages);
    for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i].id = produced[i].message_id;
    }
    const backend::Claim claim{
        .group = group, .token = next_token(), .messages_max = 1'000'000, .lease = 1h};
    REQUIRE(backend().claims().claim_range({}, claim));
    REQUIRE(
        backend().claims().record_range(
            {},
            {.group = group, .token = claim.token, .next_token = next_token(), .unfinished = rows},
            {}) == backend::Recorded::applied);
}

void Workload::leave_as(std::size_t count, const backend::Unfinished& row) const {
    constexpr std::size_t batch = 5'000;
    for (std::size_t done = 0; done < count; done += batch) {
        leave_as(std::vector(std::min(batch, count - done), row));
    }
}

void Workload::catch_up_on_upkeep() const {
    backend::Upkeep& upkeep = backend().upkeep();
    REQUIRE(eventually([&] {
        const bool more = upkeep.tidy({}, stream, 10'000);
        return !upkeep.expire({}, {.stream = stream, .retention = 1us, .rows_max = 50'000}).more &&
               !more;
    }));
    upkeep.compact({});
}

std::int64_t Workload::rows_in(const std::string& postgres, const std::string& sqlite) const {
    return database_.session().number("SELECT count(*) FROM " +
                                      database_.table(database_.is_sqlite() ? sqlite : postgres));
}

backend::Token next_token() {
    static std::atomic<std::int64_t> last = 0;
    return backend::Token{++last};
}

std::shared_ptr<void> on_sqlite_commit(std::function<void()> hook) {
    sqlite_commit_hook = std::move(hook);
    return {nullptr, [](void* /*nothing*/) { sqlite_commit_hook = nullptr; }};
}

}  // namespace weir::test
