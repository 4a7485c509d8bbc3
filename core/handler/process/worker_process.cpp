#include "handler/process/worker_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include <fmt/core.h>

#include <weir/limits.hpp>
#include <weir/text.hpp>

#include "handler/codes.hpp"
#include "plugin/plugin_file.hpp"

namespace weir::host {
namespace {

[[noreturn]] void throw_not_started(int error) {
    const bool out_of_resources =
        error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
    throw Error(out_of_resources ? codes::internal_error : codes::handler_not_created,
                fmt::format("the worker program {} could not be started: {}",
                            bundled_path("worker"), std::generic_category().message(error)))
        .with_fix("Check that Weir is installed whole, and the limits on processes and files.");
}

// Starts the worker with `given` as its descriptors from 3, and no others but stdout and stderr.
pid_t spawn(const std::string& handler_path, const std::array<int, 3>& given) {
    // Copies above the target numbers can't be overwritten on the way.
    std::array<FileDescriptor, 3> copies;
    for (std::size_t i = 0; i < given.size(); ++i) {
        copies.at(i) = FileDescriptor(::fcntl(given.at(i), F_DUPFD_CLOEXEC, image_descriptor + 1));
        if (copies.at(i).get() < 0) {
            throw_not_started(errno);
        }
    }
    std::string program = bundled_path("worker");
    std::string runner = std::to_string(::getpid());
    std::string handler = handler_path;
    std::string release(version());
    const std::array<char*, 5> arguments{program.data(), release.data(), runner.data(),
                                         handler.data(), nullptr};

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    int target = control_descriptor;
    for (const FileDescriptor& copy : copies) {
        ::posix_spawn_file_actions_adddup2(&actions, copy.get(), target++);
    }
    ::posix_spawn_file_actions_addclosefrom_np(&actions, target);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    // Signals stay blocked until the worker is ready for them.
    sigset_t all;
    ::sigfillset(&all);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigmask(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    pid_t pid = 0;
    const int error =
        ::posix_spawn(&pid, program.c_str(), &actions, &attributes, arguments.data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        throw_not_started(error);
    }
    return pid;
}

siginfo_t wait_for_exit(pid_t pid, int flags) {
    siginfo_t info{};
    while (::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | flags) != 0 && errno == EINTR) {
    }
    return info;
}

// Whether the other end closes within `limit`.
bool await_close(const FileDescriptor& socket, std::chrono::milliseconds limit) {
    pollfd closed{.fd = socket.get(), .events = POLLRDHUP};
    int ready = 0;
    while ((ready = ::poll(&closed, 1, static_cast<int>(limit.count()))) < 0 && errno == EINTR) {
    }
    return ready > 0;
}

}  // namespace

WorkerProcess::Sockets::Sockets() {
    std::array<int, 2> pair{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
        throw_not_started(errno);
    }
    ours = FileDescriptor(pair[0]);
    theirs = FileDescriptor(pair[1]);
}

WorkerProcess::WorkerProcess(const Image& image, Services* services) : path_(image.path()) {
    pid_ = spawn(
        path_, {control_sockets_.theirs.get(), services_sockets_.theirs.get(), image.descriptor()});
    control_sockets_.theirs = FileDescriptor();
    services_sockets_.theirs = FileDescriptor();
    control_.set_patience(limits::worker_start_wait_max);
    try {
        if (services != nullptr) {
            services_thread_ = std::thread([this, services] { serve(*services); });
        }
    } catch (const std::system_error& error) {
        kill();
        wait_for_exit(pid_, 0);
        throw_not_started(error.code().value());
    }
}

WorkerProcess::~WorkerProcess() {
    ::shutdown(control_sockets_.ours.get(), SHUT_WR);
    await_close(control_sockets_.ours, limits::worker_exit_wait_max);
    kill();
    ::shutdown(services_sockets_.ours.get(), SHUT_RDWR);
    if (services_thread_.joinable()) {
        services_thread_.join();
    }
    wait_for_exit(pid_, 0);
}

Description WorkerProcess::load() {
    try {
        return control_.ask<Description>(Request::load);
    } catch (const wire::Broken& broken) {
        throw refusal(PluginKind::handler, path_, "the process that loaded it " + fate(broken))
            .with_fix("Check what the library does as it loads, and in its entry point.");
    }
}

void WorkerProcess::check(const Object& settings) {
    try {
        control_.ask<void>(Request::check, settings);
    } catch (const wire::Broken& broken) {
        throw refusal(PluginKind::handler, path_, "the process that ran its check " + fate(broken))
            .with_fix("Correct the handler's `check`.");
    }
}

void WorkerProcess::create(const Placement& placement) {
    try {
        control_.ask<void>(Request::create, placement);
    } catch (const wire::Broken& broken) {
        throw Error(codes::handler_not_created,
                    escape_controls(fmt::format("the process of the handler {} {} in `create`",
                                                path_, fate(broken))));
    }
    control_.set_patience({});
}

bool WorkerProcess::handle(Call& call) {
    try {
        control_.tell(Request::handle, call.messages());
    } catch (const wire::Broken&) {
        return false;
    }
    try {
        while (serve_call(call)) {
        }
    } catch (const wire::Broken& broken) {
        throw Crash("the handler's process " + fate(broken));
    }
    return true;
}

void WorkerProcess::kill() const noexcept { ::kill(-pid_, SIGKILL); }

std::string WorkerProcess::fate(const wire::Broken& broken) const {
    // A process has its exit status before its sockets close, so this kill can't change it.
    const bool gone = await_close(control_sockets_.ours, {});
    kill();
    const siginfo_t end = wait_for_exit(pid_, WNOWAIT);
    if (!gone || end.si_pid == 0) {
        return broken.what();
    }
    if (end.si_code == CLD_EXITED) {
        return fmt::format("exited with status {}", end.si_status);
    }
    const char* name = ::sigabbrev_np(end.si_status);
    return name != nullptr ? fmt::format("was killed by SIG{} (signal {})", name, end.si_status)
                           : fmt::format("was killed by signal {}", end.si_status);
}

// Answers one request. False once the call is over.
bool WorkerProcess::serve_call(Call& call) {
    wire::Reader request = control_.receive(request_);
    switch (request.take<Request>()) {
        case Request::settle:
            control_.answer(request, call, &Call::settle);
            return true;
        case Request::settle_last: {
            const auto index = request.take<std::size_t>();
            call.settle(index, request.take<Verdict>());
            return true;
        }
        case Request::emit:
            control_.answer(request, call, &Call::emit);
            return true;
        case Request::heartbeat:
            control_.answer(request, call, &Call::heartbeat);
            return true;
        case Request::stop_requested:
            control_.reply([&] { return call.stop_requested(); });
            return true;
        case Request::done:
            return false;
        default:
            throw wire::Broken("sent an unknown request");
    }
}

void WorkerProcess::serve(Services& services) {
    Channel channel(services_sockets_.ours.get());
    std::string buffer;
    try {
        for (;;) {
            wire::Reader request = channel.receive(buffer);
            const auto answer = [&](auto method) { channel.answer(request, services, method); };
            switch (request.take<Request>()) {
                    // clang-format off
                case Request::event:             answer(&Services::event); break;
                case Request::note:              answer(&Services::note); break;
                case Request::take_lease:        answer(&Services::take_lease); break;
                case Request::renew_lease:       answer(&Services::renew_lease); break;
                case Request::release_lease:     answer(&Services::release_lease); break;
                case Request::declare_schedule:  answer(&Services::declare_schedule); break;
                case Request::run_schedule:      answer(&Services::run_schedule); break;
                case Request::schedule:          answer(&Services::schedule); break;
                case Request::schedule_status:   answer(&Services::schedule_status); break;
                case Request::schedule_messages: answer(&Services::schedule_messages); break;
                // clang-format on
                default:
                    throw wire::Broken("sent an unknown request");
            }
        }
    } catch (const std::exception&) {
        // A worker that is still alive ends itself when this socket closes.
        ::shutdown(services_sockets_.ours.get(), SHUT_RDWR);
    }
}

}  // namespace weir::host
