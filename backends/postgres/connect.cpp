#include "connect.hpp"

#include <array>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <libpq-fe.h>

#include <weir/codes.hpp>
#include <weir/error.hpp>

#include "errors.hpp"

namespace weir::postgres {
namespace {

using Options = std::map<std::string, std::string>;
using Handle = std::unique_ptr<PGconn, decltype(&PQfinish)>;

// libpq's complaints about a URL quote it, and a badly escaped password ends up in its host, port
// or database, which its complaints about a connection quote. So both are caught here.
Options parse(const std::string& url) {
    if (!url.empty() && url.find_first_of("=:/@ ") == std::string::npos) {
        return {{"dbname", url}};
    }
    const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
        PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
    Options options;
    for (const auto* option = parsed.get(); option != nullptr && option->keyword != nullptr;
         ++option) {
        if (option->val != nullptr) {
            options[option->keyword] = option->val;
        }
    }
    const auto has_at = [&](const char* name, std::size_t from) {
        return options.contains(name) && options[name].find('@', from) != std::string::npos;
    };
    const bool bad_port = options.contains("port") &&
                          options["port"].find_first_not_of("0123456789,") != std::string::npos;
    if (!parsed || bad_port || has_at("host", 1) ||
        (url.starts_with("postgres") && has_at("dbname", 0))) {
        throw Error(codes::invalid_config,
                    "url in [database] is not a PostgreSQL connection string")
            .with_fix(
                "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with characters such as "
                "@ : / ? % in the password percent-encoded.");
    }
    return options;
}

Options with_defaults(Options options) {
    options["client_encoding"] = "UTF8";
    options.try_emplace("fallback_application_name", "weir");
    // For each host, so that a dead one leaves time for the next.
    options.try_emplace("connect_timeout", "3");
    if (options.contains("host") && options["host"].find(',') != std::string::npos) {
        options.try_emplace("target_session_attrs", "read-write");
    }
    return options;
}

Handle open(const Options& options) {
    std::vector<const char*> names;
    std::vector<const char*> values;
    for (const auto& [name, value] : options) {
        names.push_back(name.c_str());
        values.push_back(value.c_str());
    }
    names.push_back(nullptr);
    values.push_back(nullptr);
    return {PQconnectdbParams(names.data(), values.data(), 0), PQfinish};
}

}  // namespace

std::unique_ptr<Connection> connect(const Context& context, const std::string& url) {
    // Only libpq's blocking form moves on from a silent host, and it can't be interrupted. So it
    // runs on a thread that is left behind if the context ends.
    struct Attempt {
        std::mutex mutex;
        std::condition_variable_any ended;
        std::optional<Handle> handle;
    };
    const auto attempt = std::make_shared<Attempt>();
    std::thread([attempt, options = with_defaults(parse(url))] {
        Handle handle = open(options);
        const std::scoped_lock lock(attempt->mutex);
        attempt->handle = std::move(handle);
        attempt->ended.notify_one();
    }).detach();

    std::unique_lock lock(attempt->mutex);
    while (!attempt->ended.wait_until(lock, context.stop, context.deadline,
                                      [&] { return attempt->handle.has_value(); })) {
        context.check();
    }
    Handle& handle = *attempt->handle;
    try {
        if (PQstatus(handle.get()) != CONNECTION_OK) {
            throw Failure{"", PQerrorMessage(handle.get())};
        }
        return std::make_unique<Connection>(handle.release());
    } catch (const Failure& failure) {
        throw to_error(failure, Access::read);
    }
}

}  // namespace weir::postgres
