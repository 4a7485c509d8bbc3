#include "cli/signals.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <utility>

namespace weir::runner {
namespace {

// All that a signal handler touches. A POSIX semaphore is safe to post from one.
sem_t arrived;
std::atomic<bool> stop_arrived = false;
std::atomic<bool> hangup_arrived = false;

void on_signal(int number) {
    constexpr int killed_by_signal = 128;
    const int saved = errno;
    if (number == SIGHUP) {
        hangup_arrived = true;
    } else if (number != SIGPIPE && stop_arrived.exchange(true)) {
        ::_exit(killed_by_signal + number);
    }
    ::sem_post(&arrived);
    errno = saved;
}

void handle(int number) {
    struct sigaction action{};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    ::sigaction(number, &action, nullptr);
}

}  // namespace

// Unlike SIG_IGN, a handler that does nothing isn't passed on to programs that are started.
void outlast_file_size_limit() {
    struct sigaction nothing{};
    nothing.sa_handler = [](int /*number*/) {};
    nothing.sa_flags = SA_RESTART;
    ::sigaction(SIGXFSZ, &nothing, nullptr);
}

Signals::Signals(Role role) {
    ::sem_init(&arrived, 0, 0);
    relay_ = std::jthread([this](const std::stop_token& ending) { relay(ending); });
    handle(SIGTERM);
    handle(SIGINT);
    if (role == Role::service) {
        handle(SIGHUP);
        handle(SIGPIPE);
    }
}

// The handlers stay, so that a first signal during the exit doesn't change its status.
Signals::~Signals() {
    relay_.request_stop();
    ::sem_post(&arrived);
}

bool Signals::wait_for_hangup(const std::stop_token& cancel) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, cancel, [&] { return hung_up_; });
    return std::exchange(hung_up_, false) && !cancel.stop_requested() && !stop_.stop_requested();
}

void Signals::relay(const std::stop_token& ending) {
    while (!ending.stop_requested()) {
        ::sem_wait(&arrived);
        if (stop_arrived) {
            stop_.request_stop();
        }
        if (hangup_arrived.exchange(false)) {
            const std::scoped_lock lock(mutex_);
            hung_up_ = true;
            changed_.notify_all();
        }
    }
}

}  // namespace weir::runner
