#include "driver/turn_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <thread>
#include <utility>

namespace weir::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr Duration turn_wait_max = 250ms;
constexpr Duration impatience = 2s;  // after a wait in the queue that led nowhere
constexpr int watched_poll_ms = 1'000;
constexpr int unwatched_poll_ms = 25;

std::string turn_path(const std::string& database_path) { return database_path + "-turn"; }

// Reading is enough both to lock and to notify, so other users need no permission to write.
int open_turn_file(const std::string& path, int flags) {
    return open(path.c_str(), O_RDONLY | O_CLOEXEC | flags, 0644);
}

void close_if_open(int file) {
    if (file >= 0) {
        close(file);
    }
}

}  // namespace

WriterQueue::WriterQueue(const std::string& database_path) : path_(turn_path(database_path)) {}
WriterQueue::~WriterQueue() { close_if_open(file_); }

void WriterQueue::enter(const Context& context) {
    if (file_ < 0) {
        file_ = open_turn_file(path_, O_CREAT);
    }
    const Instant start = steady_now();
    while (flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        const Instant now = steady_now();
        if (now < impatient_until_ || context.ended()) {
            return;
        }
        if (now - start > turn_wait_max) {
            impatient_until_ = now + impatience;
        }
        std::this_thread::sleep_for(200us);
    }
    impatient_until_ = {};
}

void WriterQueue::leave() const { flock(file_, LOCK_UN); }

void notify_change(const std::string& database_path) {
    close_if_open(open_turn_file(turn_path(database_path), 0));
}

ChangeNotifier::ChangeNotifier(const std::string& database_path)
    : path_(turn_path(database_path)),
      events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      stopped_(eventfd(0, EFD_CLOEXEC)) {}

ChangeNotifier::~ChangeNotifier() {
    close_if_open(events_);
    close_if_open(stopped_);
}

void ChangeNotifier::wait(const std::stop_token& stop) {
    // A watch that is new may have missed a notification, so the first wait on it is short.
    const int watch = inotify_add_watch(events_, path_.c_str(), IN_OPEN);
    const bool watched = watch >= 0 && watch == std::exchange(watch_, watch);
    const std::stop_callback on_stop(stop, [this] { eventfd_write(stopped_, 1); });
    std::array<pollfd, 2> sources{{{events_, POLLIN}, {stopped_, POLLIN}}};
    if (poll(sources.data(), sources.size(), watched ? watched_poll_ms : unwatched_poll_ms) > 0) {
        std::array<char, 4096> events{};
        std::ignore = read(events_, events.data(), events.size());
    }
}

}  // namespace weir::sqlite
