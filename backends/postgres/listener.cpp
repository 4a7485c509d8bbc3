// Wake-ups by LISTEN, on a connection of their own.
#include <array>

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "connect.hpp"
#include "subjects.hpp"

namespace weir::postgres {
namespace {

using namespace std::chrono_literals;

// After this much silence, the server is asked whether it is still there.
constexpr std::chrono::milliseconds probe_interval = 10s;
constexpr Duration reconnect_pause = 1s;

// Returns only when `context` is stopped, which also makes `stop_event` readable.
void listen_once(Pool& pool, const Context& context, int stop_event,
                 const std::function<void(StreamId)>& wake) {
    const auto bounded = [&] { return context.within(pool.settings().timeout); };
    const std::unique_ptr<Connection> connection = connect(bounded(), pool.settings().url);
    pool.watch(bounded(), *connection, Access::read, [&] {
        connection->listen(pool.localise("weir.appended"), [&](const std::string& stream) {
            wake(StreamId{std::strtoll(stream.c_str(), nullptr, 10)});
        });
    });
    wake(StreamId{});  // for what was missed until now

    while (!context.ended()) {
        std::array<pollfd, 2> events{
            {{.fd = connection->socket(), .events = POLLIN}, {.fd = stop_event, .events = POLLIN}}};
        const bool silent = poll(events.data(), events.size(), probe_interval.count()) == 0;
        pool.watch(bounded(), *connection, Access::read, [&] {
            if (silent) {
                connection->run("SELECT", {});
            }
            connection->receive();
            if (connection->broken()) {
                throw Failure{"", "the server closed the connection"};
            }
        });
    }
}

}  // namespace

const Code& listener_lost() {
    static const Code& code = declare_code({
        .id = "SQL0235",
        .level = Level::warn,
        .message = "not listening for wake-ups -- consumers poll until it reconnects",
        .fields = {"error"},
        .meaning =
            "The connection that LISTENs for new messages ended, or fell silent for 10 seconds "
            "and then for `timeout`. It is opened again every second, and nothing is lost.",
        .fix = "Nothing, if it passes. Behind a pooler in transaction mode, set listen = false.",
        .procedure = "Messages are not being claimed",
    });
    return code;
}

void listen(Pool& pool, const Logger& logger, const std::stop_token& stop,
            const std::function<void(StreamId)>& wake) {
    const Context context{.stop = stop};
    const int stop_event = eventfd(0, EFD_CLOEXEC);
    {
        const std::stop_callback on_stop(stop, [&] { eventfd_write(stop_event, 1); });
        do {
            try {
                if (pool.settings().listen) {
                    listen_once(pool, context, stop_event, wake);
                }
            } catch (...) {
                if (!context.ended()) {
                    logger.event(listener_lost(), {current_error().to_value()});
                }
            }
        } while (context.sleep(reconnect_pause));
    }
    close(stop_event);
}

}  // namespace weir::postgres
