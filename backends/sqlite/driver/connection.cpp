// The one file that includes SOCI.
#include "driver/connection.hpp"

#include <soci/soci.h>
#include <soci/sqlite3/soci-sqlite3.h>

#include <algorithm>
#include <thread>
#include <unordered_map>
#include <utility>

#include <weir/limits.hpp>

#include "driver/failure.hpp"
#include "driver/vfs/vfs.hpp"

namespace weir::sqlite {
namespace {

using namespace sqlite_api;
using namespace std::chrono_literals;

constexpr int steps_between_checks = 2'000;
constexpr std::size_t idle_buffer_bytes_max = 64 * limits::kib;

// What SOCI binds to: a value whose address stays the same from one run to the next.
struct Slot {
    long long number = 0;  // SOCI's dynamic rows would cut it to 32 bits
    std::string text;
    soci::indicator indicator = soci::i_ok;
};

class SociStatement final : public Statement {
  public:
    // SOCI's own errors quote the arguments, payloads included. `fail` throws ours instead.
    SociStatement(soci::session& session, std::string_view sql, std::span<const Cell> arguments,
                  std::span<const Cell> row, std::function<void()> fail)
        : sql_(sql),
          arguments_(arguments.size()),
          columns_(row.size()),
          statement_(session),
          fail_(std::move(fail)) {
        for (std::size_t i = 0; i < arguments.size(); ++i) {
            Slot& slot = arguments_[i];
            arguments[i].is_text ? statement_.exchange(soci::use(slot.text, slot.indicator))
                                 : statement_.exchange(soci::use(slot.number, slot.indicator));
        }
        for (std::size_t i = 0; i < row.size(); ++i) {
            Slot& slot = columns_[i];
            row[i].is_text ? statement_.exchange(soci::into(slot.text, slot.indicator))
                           : statement_.exchange(soci::into(slot.number, slot.indicator));
        }
        attempt([&] {
            statement_.alloc();
            statement_.prepare(sql_);
            statement_.define_and_bind();
            return true;
        });
    }

    [[nodiscard]] std::string_view sql() const { return sql_; }

    bool start(std::span<const Cell> arguments, std::span<Cell> row) override {
        for (std::size_t i = 0; i < arguments.size(); ++i) {
            Slot& slot = arguments_[i];
            slot.indicator = arguments[i].is_null ? soci::i_null : soci::i_ok;
            slot.number = arguments[i].number;
            if (arguments[i].is_text) {
                slot.text = arguments[i].text;
            }
        }
        return attempt([&] { return statement_.execute(true); }) && fill(row);
    }

    bool step(std::span<Cell> row) override {
        return attempt([&] { return statement_.fetch(); }) && fill(row);
    }

    void finish() noexcept override {
        sqlite3_reset(
            static_cast<soci::sqlite3_statement_backend*>(statement_.get_backend())->stmt_);
        for (std::vector<Slot>* slots : {&arguments_, &columns_}) {
            for (Slot& slot : *slots) {
                if (slot.text.capacity() > idle_buffer_bytes_max) {
                    std::string().swap(slot.text);
                }
            }
        }
    }

  private:
    template <typename Call>
    bool attempt(Call call) {
        try {
            return call();
        } catch (const soci::soci_error&) {
            fail_();
            throw;
        }
    }

    bool fill(std::span<Cell> row) const {
        for (std::size_t i = 0; i < row.size(); ++i) {
            const Slot& slot = columns_[i];
            row[i].is_null = slot.indicator == soci::i_null;
            row[i].number = row[i].is_null ? 0 : slot.number;
            row[i].text = row[i].is_null ? std::string_view() : slot.text;
        }
        return true;
    }

    std::string sql_;
    std::vector<Slot> arguments_;
    std::vector<Slot> columns_;
    soci::statement statement_;
    std::function<void()> fail_;
};

}  // namespace

class Connection::State {
  public:
    // SOCI splits a path at spaces, quotes and '=', and always creates the file. So it is given a
    // connection that is opened here.
    State(std::string file, Role role) : path(std::move(file)), session(soci::sqlite3, ":memory:") {
        auto* backend = static_cast<soci::sqlite3_session_backend*>(session.get_backend());
        const int create = role == Role::writer ? SQLITE_OPEN_CREATE : 0;
        const int status = sqlite3_open_v2(path.c_str(), &handle,
                                           SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | create,
                                           vfs::registered_name());
        sqlite3_close(std::exchange(backend->conn_, handle));
        check(status);
        // The triggers are for other writers: applications, and release 1 once it is shut out.
        check(sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr));
        sqlite3_progress_handler(handle, steps_between_checks, on_progress, this);
        sqlite3_busy_handler(handle, on_busy, this);
        sqlite3_wal_hook(handle, on_commit, this);
    }

    [[noreturn]] void fail() const {
        throw_failure({.result = sqlite3_errcode(handle),
                       .system_error = sqlite3_system_errno(handle),
                       .message = sqlite3_errmsg(handle),
                       .path = path},
                      context);
    }

    void check(int status) const {
        if (status != SQLITE_OK) {
            fail();
        }
    }

    // SQLite doesn't call the busy handler for the checkpoint lock, which in Weir's VFS includes
    // the write lock. So the waiting for another writer is done here.
    int truncate_wal() {
        for (int tries = 0;; ++tries) {
            const int status = sqlite3_wal_checkpoint_v2(handle, "main", SQLITE_CHECKPOINT_TRUNCATE,
                                                         nullptr, nullptr);
            if (status != SQLITE_BUSY || on_busy(this, tries) == 0) {
                return status;
            }
        }
    }

    std::string path;
    Context context;
    std::function<void()> waiting;
    std::size_t wal_pages = 0;
    soci::session session;
    sqlite_api::sqlite3* handle = nullptr;
    std::unordered_map<std::string_view, std::unique_ptr<SociStatement>> statements;

  private:
    static int on_progress(void* self) {
        return static_cast<State*>(self)->context.ended() ? 1 : 0;
    }

    // Most waits are for one commit, so the first pauses are short.
    static int on_busy(void* self, int tries) noexcept {
        const State& state = *static_cast<State*>(self);
        if (state.context.ended()) {
            return 0;
        }
        if (state.waiting) {
            state.waiting();
        }
        std::this_thread::sleep_for(std::clamp<Duration>(tries * 20us, 50us, 5ms));
        return 1;
    }

    static int on_commit(void* self, sqlite_api::sqlite3* /*handle*/, const char* /*name*/,
                         int pages) {
        static_cast<State*>(self)->wal_pages = static_cast<std::size_t>(pages);
        return SQLITE_OK;
    }
};

Connection::Connection(const std::string& path, Role role)
    : state_(std::make_unique<State>(path, role)) {}

Connection::~Connection() = default;

void Connection::bound_by(Context context, std::function<void()> waiting) {
    state_->context = std::move(context);
    state_->waiting = std::move(waiting);
}

Statement& Connection::statement(std::string_view sql, std::span<const Cell> arguments,
                                 std::span<const Cell> row) {
    auto found = state_->statements.find(sql);
    if (found == state_->statements.end()) {
        auto prepared = std::make_unique<SociStatement>(state_->session, sql, arguments, row,
                                                        [this] { state_->fail(); });
        const std::string_view key = prepared->sql();
        found = state_->statements.emplace(key, std::move(prepared)).first;
    }
    return *found->second;
}

void Connection::run_script(const std::string& sql) {
    state_->check(sqlite3_exec(state_->handle, sql.c_str(), nullptr, nullptr, nullptr));
}

std::vector<Object> Connection::run_named(const std::string& sql, const Object& parameters) {
    sqlite3_stmt* query = nullptr;
    state_->check(sqlite3_prepare_v2(state_->handle, sql.c_str(), -1, &query, nullptr));
    const std::shared_ptr<sqlite3_stmt> owner(query, sqlite3_finalize);
    for (const Field& parameter : parameters) {
        if (const int index = sqlite3_bind_parameter_index(query, parameter.name.c_str())) {
            const auto& text = parameter.value.get<std::string>();
            state_->check(sqlite3_bind_text(query, index, text.c_str(), -1, SQLITE_STATIC));
        }
    }
    std::vector<Object> rows;
    int status = SQLITE_OK;
    while ((status = sqlite3_step(query)) == SQLITE_ROW) {
        Object& row = rows.emplace_back();
        for (int i = 0; i < sqlite3_column_count(query); ++i) {
            const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(query, i));
            row.push_back({sqlite3_column_name(query, i), text != nullptr ? Value(text) : Value()});
        }
    }
    state_->check(status == SQLITE_DONE ? SQLITE_OK : status);
    return rows;
}

bool Connection::roll_back() noexcept {
    bound_by({});
    return sqlite3_get_autocommit(state_->handle) != 0 ||
           sqlite3_exec(state_->handle, "ROLLBACK", nullptr, nullptr, nullptr) == SQLITE_OK;
}

std::int64_t Connection::rows_changed() const { return sqlite3_changes(state_->handle); }

bool Connection::checkpoint(Checkpoint mode) {
    const int status = mode == Checkpoint::truncate
                           ? state_->truncate_wal()
                           : sqlite3_wal_checkpoint(state_->handle, "main");
    state_->check(status == SQLITE_BUSY ? SQLITE_OK : status);
    return status == SQLITE_OK;
}

std::size_t Connection::take_wal_pages() { return std::exchange(state_->wal_pages, 0); }

}  // namespace weir::sqlite
