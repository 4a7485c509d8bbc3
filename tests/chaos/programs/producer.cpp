// Usage: chaos_producer client|sql SEED. Produces jobs to the database of ./weir.toml until it is
// killed, and notes what it offers and what it is told.
#include <csignal>
#include <optional>
#include <random>
#include <thread>

#include <fmt/core.h>

#include <weir/client.hpp>

#include "chaos/note.hpp"
#include "support/sql_session.hpp"

namespace weir::chaos {
namespace {

using namespace std::chrono_literals;
using Kind = Note::Kind;
using test::SqlSession;

constexpr int lanes_per_process = 3;

// Producers that read the clock at about the same time choose the same one.
Serial shared_serial() { return stamp_now() / 100'000 % lane_length; }

MessageFields fields_of(Serial serial, bool idempotent) {
    const std::string key = key_of(serial);
    const Fate fate = fate_of(serial);
    return {.key = key,
            .routing_key = key.empty() ? "" : "keyed",
            .idempotency_key = idempotent ? std::to_string(serial) : "",
            .delay = fate == Fate::postponed ? std::optional<Duration>(100ms) : std::nullopt,
            .options = {.max_retries = fate == Fate::hopeless ? std::optional(hopeless_retries)
                                                              : std::nullopt}};
}

// The serials, choices and notes of one thread.
class Lane {
  public:
    Lane(int index, std::uint64_t seed)
        : next_((notes.process() * lanes_per_process + index) * lane_length +
                static_cast<Serial>(seed % 1000) * 100'000),
          random_(seed + lane_of(next_)) {}

    int pick(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
    void rest() { std::this_thread::sleep_for(pick(0, 100) * 1ms); }

    Note offer(Kind kind) {
        const bool shared = pick(1, 3) == 1;
        const int count = shared || pick(0, 1) == 0 ? 1 : pick(2, 20);
        const Serial first = shared ? shared_serial() : std::exchange(next_, next_ + count);
        const Note note{.kind = kind, .count = count, .serial = first};
        notes.write(note);
        return note;
    }

    // Another producer may store a shared serial.
    void withdraw(const Note& offered) const {
        if (lane_of(offered.serial) != shared_lane) {
            notes.write(
                {.kind = Kind::withdrawn, .count = offered.count, .serial = offered.serial});
        }
    }

    const NoteWriter notes;

  private:
    Serial next_;
    std::mt19937_64 random_;
};

// Returns the error, if there is one.
std::optional<Error> send_batch(const Stream& jobs, Lane& lane, const Note& offered,
                                bool idempotent) {
    std::vector<Message> batch;
    batch.reserve(offered.count);
    for (Serial serial = offered.serial; serial < offered.serial + offered.count; ++serial) {
        batch.push_back({payload_of(serial), fields_of(serial, idempotent)});
    }
    // Some callers give up while the others of their append go on.
    const Duration patience = lane.pick(1, 10) == 1 ? lane.pick(1, 20) * 1ms : 3s;
    try {
        Serial serial = offered.serial;
        for (const Produced& each : jobs.produce(Context{}.within(patience), batch)) {
            lane.notes.write({.kind = each.duplicate ? Kind::repeated : Kind::acknowledged,
                              .serial = serial++,
                              .message_id = each.message_id});
        }
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    }
}

void produce_by_client(const Stream& jobs, Lane lane) {
    for (;; lane.rest()) {
        const Note offered = lane.offer(Kind::offered);
        if (lane_of(offered.serial) == shared_lane || lane.pick(1, 4) == 1) {
            for (int answers = 0; answers < 2; lane.rest()) {
                answers += send_batch(jobs, lane, offered, true) ? 0 : 1;
            }
        } else if (const auto error = send_batch(jobs, lane, offered, false);
                   error && !error->is(codes::reply_lost)) {
            lane.withdraw(offered);
        }
    }
}

std::string produce_statement(Serial serial, bool sqlite) {
    const MessageFields fields = fields_of(serial, lane_of(serial) == shared_lane);
    const auto text = [](const std::string& value) {
        return value.empty() ? "NULL" : test::sql_literal(value);
    };
    return fmt::format(
        fmt::runtime(sqlite ? "INSERT INTO weir_outbox (stream, payload, key, routing_key, "
                              "idempotency_key, delay, max_retries) "
                              "VALUES ('jobs', {}, {}, {}, {}, {}, {});"
                            : "SELECT weir.produce('jobs', {}, key => {}, routing_key => {}, "
                              "idempotency_key => {}, delay => {}, max_retries => {});"),
        text(payload_of(serial)), text(fields.key), text(fields.routing_key),
        text(fields.idempotency_key), text(fields.delay ? format_duration(*fields.delay) : ""),
        fields.options.max_retries ? std::to_string(*fields.options.max_retries) : "NULL");
}

void transact(const SqlSession& session, Lane& lane, bool sqlite) {
    const Note offered = lane.offer(Kind::offered_in_sql);
    std::string statements = sqlite ? "BEGIN IMMEDIATE;" : "BEGIN;SET LOCAL synchronous_commit=on;";
    for (Serial serial = offered.serial; serial < offered.serial + offered.count; ++serial) {
        statements += fmt::format("INSERT INTO orders VALUES ({});", serial);
        statements += produce_statement(serial, sqlite);
    }
    session.run(statements);
    if (lane.pick(1, 20) == 1) {
        lane.rest();  // so that younger transactions commit first
    }
    if (lane.pick(1, 4) == 1) {
        lane.withdraw(offered);
        session.run("ROLLBACK");
        return;
    }
    session.run("COMMIT");
    for (int i = 0; i < offered.count; ++i) {
        lane.notes.write({.kind = Kind::acknowledged, .serial = offered.serial + i});
    }
}

void produce_by_sql(const DatabaseConfig& database, Lane lane) {
    const bool sqlite = database.backend == "sqlite";
    const std::string address = to_text(member(database.settings, sqlite ? "path" : "url"));
    for (;; lane.rest()) {
        try {
            const auto session =
                sqlite ? SqlSession::sqlite(address) : SqlSession::postgres(address);
            for (;; lane.rest()) {
                transact(session, lane, sqlite);
            }
        } catch (const std::runtime_error&) {
            continue;  // its row in `orders` tells whether the transaction committed
        }
    }
}

}  // namespace
}  // namespace weir::chaos

int main(int argc, char** argv) {
    using namespace weir::chaos;
    if (argc != 3) {
        return 2;
    }
    std::signal(SIGXFSZ, SIG_IGN);
    const bool by_sql = std::string_view(argv[1]) == "sql";
    const weir::DatabaseConfig database = weir::load_config("weir.toml").database;
    const weir::Stream jobs = weir::Client(database).stream("jobs");
    std::vector<std::jthread> threads;
    threads.reserve(lanes_per_process);
    for (int index = 0; index < lanes_per_process; ++index) {
        threads.emplace_back([&, index] {
            const std::uint64_t seed = std::stoull(argv[2]);
            by_sql ? produce_by_sql(database, Lane(index, seed))
                   : produce_by_client(jobs, Lane(index, seed));
        });
    }
}
