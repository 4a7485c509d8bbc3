#include "connection.hpp"

#include <optional>
#include <thread>

#include <fcntl.h>
#include <libpq-events.h>
#include <libpq-fe.h>
#include <sys/socket.h>
#include <unistd.h>
#include <pqxx/pqxx>

// Each version of libpqxx deprecates something here that the others have no substitute for.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace weir::postgres {
namespace {

#if PQXX_VERSION_MAJOR >= 7

struct Adopted {
    explicit Adopted(PGconn* opened) : connection(pqxx::connection::seize_raw_connection(opened)) {}
    pqxx::connection connection;
};

pqxx::result execute(pqxx::nontransaction& work, const std::string& sql,
                     const Parameters& parameters) {
    pqxx::params binary;
    for (const Parameter& parameter : parameters) {
        binary.append(pqxx::binary_cast(parameter.bytes()));
    }
    return work.exec_params(sql, binary);
}

#else

// Version 6 takes its connection from a policy.
class Adoption : public pqxx::connectionpolicy {
  public:
    explicit Adoption(PGconn* opened) : connectionpolicy(""), opened_(opened) {}
    handle do_startconnect(handle current) override {
        return current != nullptr ? current : std::exchange(opened_, nullptr);
    }

  private:
    PGconn* opened_;
};

class AdoptingConnection : public pqxx::connection_base {
  public:
    explicit AdoptingConnection(Adoption& policy) : connection_base(policy) {
        init();
        inhibit_reactivation(true);
    }
    ~AdoptingConnection() { close(); }
};

struct Adopted {
    explicit Adopted(PGconn* opened) : policy(opened), connection(policy) {}
    Adoption policy;
    AdoptingConnection connection;
};

pqxx::result execute(pqxx::nontransaction& work, const std::string& sql,
                     const Parameters& parameters) {
    std::vector<pqxx::binarystring> binary;
    binary.reserve(parameters.size());
    for (const Parameter& parameter : parameters) {
        binary.emplace_back(parameter.bytes());
    }
    return work.exec_params(sql, pqxx::prepare::make_dynamic_params(binary));
}

#endif

class Receiver : public pqxx::notification_receiver {
  public:
    Receiver(Adopted& adopted, const std::string& channel,
             std::function<void(const std::string&)> notified)
        : notification_receiver(adopted.connection, channel), notified_(std::move(notified)) {}
    void operator()(const std::string& payload, int /*pid*/) override { notified_(payload); }

  private:
    std::function<void(const std::string&)> notified_;
};

Result to_result(const pqxx::result& given) {
    const auto kept = std::make_shared<const pqxx::result>(given);
    Result result{.storage = kept};
    for (pqxx::row::size_type column = 0; column < kept->columns(); ++column) {
        result.columns.emplace_back(kept->column_name(column));
    }
    for (const auto& row : *kept) {
        std::vector<Cell>& cells = result.rows.emplace_back();
        for (const auto& field : row) {
            cells.push_back({{field.c_str(), field.size()}, field.is_null()});
        }
    }
    return result;
}

std::string_view field_of(const PGresult* result, int field) {
    const char* text = PQresultErrorField(result, field);
    return text != nullptr ? text : "";
}

// What libpq has seen during one call. It is asked directly, since each version of libpqxx drops
// the SQLSTATE of some errors: version 6 that of a missing privilege, for one.
struct Witness {
    std::string sqlstate;
    bool left_standby_behind = false;

    static int on_event(PGEventId event, void* details, void* self) {
        if (event == PGEVT_RESULTCREATE) {
            const PGresult* result = static_cast<PGEventResultCreate*>(details)->result;
            std::string& sqlstate = static_cast<Witness*>(self)->sqlstate;
            if (sqlstate.empty()) {
                sqlstate = field_of(result, PG_DIAG_SQLSTATE);
            }
        }
        return 1;
    }

    // No notice goes to stderr. This one is known by its source, since its text may be translated.
    static void on_notice(void* self, const PGresult* notice) {
        if (field_of(notice, PG_DIAG_SOURCE_FUNCTION) == "SyncRepWaitForLSN") {
            static_cast<Witness*>(self)->left_standby_behind = true;
        }
    }
};

}  // namespace

struct Connection::State {
    explicit State(PGconn* opened)
        : adopted(opened),
          cancel(PQgetCancel(opened), PQfreeCancel),
          role(PQuser(opened)),
          takes_any_bytes(PQclientEncoding(opened) == pg_char_to_encoding("SQL_ASCII")) {
        PQsetNoticeReceiver(opened, Witness::on_notice, &witness);
        PQregisterEventProc(opened, Witness::on_event, "weir", &witness);
        // An error's details may quote a payload.
        PQsetErrorVerbosity(opened, PQERRORS_TERSE);
    }

    // Runs `call`, and turns what libpqxx throws into a Failure.
    template <typename Call>
    auto attempt(Call call) {
        witness = {};
        try {
            return call();
        } catch (const std::exception& error) {
            // Version 6 trips over a lost connection before it reads libpq's account of it.
            const std::string_view what = error.what();
            throw Failure{.sqlstate = witness.sqlstate,
                          .message = what.starts_with("Could not obtain client encoding")
                                         ? "the connection to the server was lost"
                                         : std::string(what),
                          .in_doubt = witness.left_standby_behind || !adopted.connection.is_open(),
                          .role = role};
        }
    }

    Witness witness;  // first, since libpq calls it until the connection is closed
    Adopted adopted;
    std::shared_ptr<PGcancel> cancel;
    std::optional<Receiver> receiver;
    std::string role;
    bool takes_any_bytes;
};

Connection::Connection(pg_conn* opened)
    : state_(std::make_unique<State>(opened)),
      socket_(fcntl(PQsocket(opened), F_DUPFD_CLOEXEC, 0)) {
    if (socket_ < 0) {
        throw Failure{"", "the process has no file descriptor left"};
    }
}

Connection::~Connection() {
    if (state_->receiver) {
        drop();  // or its UNLISTEN might wait for a silent server
    }
    state_.reset();
    close(socket_);
}

Result Connection::run(const std::string& sql, const Parameters& parameters) {
    Result result = state_->attempt([&] {
        pqxx::nontransaction work(state_->adopted.connection);
        return to_result(parameters.empty() ? work.exec(sql) : execute(work, sql, parameters));
    });
    result.any_bytes = state_->takes_any_bytes;
    if (state_->witness.left_standby_behind) {
        throw Failure{.message =
                          "the wait for a synchronous standby was cancelled, as by "
                          "statement_timeout, so the standby may lack the write",
                      .in_doubt = true};
    }
    return result;
}

void Connection::listen(const std::string& channel,
                        std::function<void(const std::string&)> notified) {
    state_->attempt(
        [&] { state_->receiver.emplace(state_->adopted, channel, std::move(notified)); });
}

void Connection::receive() {
    state_->attempt([&] { state_->adopted.connection.get_notifs(); });
}

bool Connection::broken() const { return !state_->adopted.connection.is_open(); }

void Connection::drop() const { shutdown(socket_, SHUT_RDWR); }

void Connection::cancel() const {
    // It opens a connection of its own, with no deadline.
    try {
        std::thread([cancel = state_->cancel] {
            std::array<char, 256> ignored{};
            PQcancel(cancel.get(), ignored.data(), ignored.size());
        }).detach();
    } catch (const std::system_error&) {
        drop();  // the process can start no more threads
    }
}

}  // namespace weir::postgres
