// The program that libweir starts to read a handler's descriptor, and to run one instance of it
// under process isolation. Usage: worker RELEASE RUNNER_PID HANDLER_PATH
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <thread>

#include "remote.hpp"

namespace weir::host {
namespace {

// Ends this process, and all that it has started, once the runner has gone. A parent-death signal
// won't do: it comes when the thread that started the process ends.
void die_with(pid_t runner) {
    std::thread([runner] {
        pollfd closed{.fd = services_descriptor, .events = POLLRDHUP};
        // A fork of the runner may keep the socket open.
        while (::poll(&closed, 1, 1000) <= 0 && ::getppid() == runner) {
        }
        ::kill(0, SIGKILL);
    }).detach();
}

// A service manager signals every process of a unit, but only the runner knows when to stop.
// Unlike SIG_IGN, a handler that does nothing isn't passed on to programs that are started.
void leave_signals_to_the_runner() {
    struct sigaction nothing{};
    nothing.sa_handler = [](int /*signal*/) {};
    nothing.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) {
        ::sigaction(signal, &nothing, nullptr);
    }
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

// The runner learns of a crash when the sockets close, so no child of the handler may hold them.
bool keep_descriptors_from_children() {
    ::pthread_atfork(nullptr, nullptr, [] {
        ::close(control_descriptor);
        ::close(services_descriptor);
    });
    return ::fcntl(control_descriptor, F_SETFD, FD_CLOEXEC) == 0 &&
           ::fcntl(services_descriptor, F_SETFD, FD_CLOEXEC) == 0 &&
           ::fcntl(image_descriptor, F_SETFD, FD_CLOEXEC) == 0;
}

Library load(const std::string& path) {
    try {
        return Library("/proc/" + std::to_string(::getpid()) + "/fd/" +
                       std::to_string(image_descriptor));
    } catch (const Error&) {
        // It may need a library from its own folder. If not, this error names the real file.
        return Library(path);
    }
}

// Until the runner closes the control socket.
void serve(const std::string& path) {
    Channel runner(control_descriptor);
    std::optional<Library> library;
    std::unique_ptr<Handler> handler;
    std::string buffer;
    for (;;) {
        wire::Reader request = runner.receive(buffer);
        switch (request.take<Request>()) {
            case Request::load:
                runner.reply([&] { return library.emplace(load(path)).description(); });
                break;
            case Request::check:
                runner.reply([&] { library->check(request.take<Object>()); });
                break;
            case Request::create:
                runner.reply([&] {
                    handler = library->create(request.take<Placement>(),
                                              std::make_unique<RemoteServices>());
                });
                break;
            case Request::handle: {
                RemoteCall call(runner, request.take<wire::Dispatches>());
                handler->handle(call);
                runner.tell(Request::done);
                break;
            }
            default:
                throw wire::Broken("sent an unknown request");
        }
    }
}

}  // namespace
}  // namespace weir::host

int main(int count, char** arguments) {
    using namespace weir::host;
    if (count != 4 || ::getsid(0) != ::getpid() || !keep_descriptors_from_children()) {
        std::fputs("This program is started by Weir's runner, and has no use by hand.\n", stderr);
        return 2;
    }
    if (arguments[1] != weir::version()) {
        std::fputs("Weir has been upgraded under a live runner. Restart the runner.\n", stderr);
        return 2;
    }
    die_with(static_cast<pid_t>(std::strtol(arguments[2], nullptr, 10)));
    leave_signals_to_the_runner();
    // A handler's output must not be lost in a buffer when its process is killed.
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        serve(arguments[3]);
    } catch (const wire::Broken&) {
        return 0;
    }
}
