#include "pool.hpp"

#include <poll.h>

#include <weir/codes.hpp>

#include "connect.hpp"

namespace weir::postgres {
namespace {

// A server says nothing to an idle connection, except goodbye.
bool has_hung_up(const Connection& connection) {
    pollfd socket{.fd = connection.socket(), .events = POLLIN};
    return poll(&socket, 1, 0) != 0;
}

// Whether the next call might do better on a new connection, perhaps to another host.
bool spoils_connection(const Error& error) {
    return error.is(codes::reply_lost) || error.is(codes::database_unavailable) ||
           error.is(codes::deadline_exceeded) || error.is(codes::cancelled);
}

}  // namespace

Result Pool::read(const Context& context, std::string_view sql, const Parameters& parameters) {
    return run(context, Access::read, sql, parameters);
}

Result Pool::write(const Context& context, std::string_view sql, const Parameters& parameters) {
    return run(context, Access::write, sql, parameters);
}

Result Pool::run(const Context& context, Access access, std::string_view sql,
                 const Parameters& parameters) {
    const Context bounded = context.within(settings_.timeout);
    bounded.check();
    std::unique_ptr<Connection> connection = take(bounded);
    Result result;
    try {
        watch(bounded, *connection, access,
              [&] { result = connection->run(localise(sql), parameters); });
    } catch (...) {
        if (spoils_connection(current_error()) || connection->broken()) {
            connection.reset();
            if (!context.ended()) {
                // Whatever struck this one struck the others, and a silent one takes long to tell.
                close_idle();
            }
        }
        give_back(std::move(connection));
        throw;
    }
    // An interruption that came too late to matter may still be on its way.
    give_back(bounded.ended() ? nullptr : std::move(connection));
    return result;
}

void Pool::watch(const Context& context, Connection& connection, Access access,
                 const std::function<void()>& call) {
    Interrupter::Watch watch(interrupter_, context, connection, access);
    try {
        call();
    } catch (const Failure& failure) {
        if (!watch.end()) {
            throw to_error(failure, access);
        }
        try {
            context.check();
        } catch (const Error& ended) {
            throw access == Access::write ? to_error({}, access).with_cause(ended) : ended;
        }
        throw to_error(failure, access);
    }
}

std::string Pool::localise(std::string_view sql) const {
    constexpr std::string_view written = "weir.";
    if (settings_.schema == "weir") {
        return std::string(sql);
    }
    std::string local;
    for (std::size_t found = 0; (found = sql.find(written)) != std::string_view::npos;) {
        local.append(sql.substr(0, found)).append('"' + settings_.schema + "\".");
        sql.remove_prefix(found + written.size());
    }
    return local.append(sql);
}

std::unique_ptr<Connection> Pool::take(const Context& context) {
    std::unique_lock lock(mutex_);
    while (!freed_.wait_until(lock, context.stop, context.deadline,
                              [&] { return in_use_ < settings_.pool_size; })) {
        context.check();
    }
    ++in_use_;
    while (!idle_.empty()) {
        std::unique_ptr<Connection> connection = std::move(idle_.back());
        idle_.pop_back();
        if (!has_hung_up(*connection)) {
            return connection;
        }
        ++breaks_;
    }
    lock.unlock();
    try {
        return connect(context, settings_.url);
    } catch (...) {
        give_back(nullptr);
        throw;
    }
}

void Pool::give_back(std::unique_ptr<Connection> connection) {
    const std::scoped_lock lock(mutex_);
    if (connection) {
        idle_.push_back(std::move(connection));
    }
    --in_use_;
    freed_.notify_one();
}

void Pool::close_idle() {
    const std::scoped_lock lock(mutex_);
    ++breaks_;
    idle_.clear();
}

}  // namespace weir::postgres
