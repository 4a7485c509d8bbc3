#include "input/byte_source.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include <weir/error.hpp>
#include <weir/limits.hpp>
#include <weir/text.hpp>

#include "codes.hpp"

namespace weir::runner {
namespace {

constexpr std::size_t piece_bytes = 256 * limits::kib;

bool becomes_readable(int descriptor, Instant deadline) {
    using std::chrono::milliseconds;
    pollfd watch{.fd = descriptor, .events = POLLIN};
    for (Instant now = steady_now(); now < deadline; now = steady_now()) {
        const auto wait = std::min(std::chrono::ceil<milliseconds>(deadline - now),
                                   milliseconds(std::chrono::hours(1)));
        if (::poll(&watch, 1, static_cast<int>(wait.count())) > 0) {
            return true;
        }
    }
    return false;
}

}  // namespace

InputFile::InputFile(std::string path)
    : path_(std::move(path)),
      descriptor_(path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                               : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_.get() < 0) {
        fail();
    }
    piece_.resize(piece_bytes);
    struct stat status{};
    if (::fstat(descriptor_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
        size_ = status.st_size;
    }
}

std::optional<std::string_view> InputFile::read(Instant deadline) {
    const std::size_t wanted =
        limit_ ? std::min(piece_bytes, static_cast<std::size_t>(*limit_ - given_)) : piece_bytes;
    ssize_t count = -1;
    while (count < 0) {
        if (!is_regular() && !becomes_readable(descriptor_.get(), deadline)) {
            return std::nullopt;
        }
        count = ::read(descriptor_.get(), piece_.data(), wanted);
        if (count < 0 && errno != EINTR && errno != EAGAIN) {
            fail();
        }
    }
    if (count == 0 && limit_ && given_ < *limit_) {
        throw Error(codes::input_unreadable, name() + " became shorter after it was checked")
            .with_fix("Leave the file as it is until the command has ended.");
    }
    given_ += count;
    return std::string_view(piece_.data(), static_cast<std::size_t>(count));
}

std::string InputFile::name() const { return path_ == "-" ? "standard input" : path_; }

void InputFile::rewind() {
    if (::lseek(descriptor_.get(), -given_, SEEK_CUR) < 0) {
        fail();
    }
    limit_ = given_;
    given_ = 0;
}

std::optional<std::int64_t> InputFile::percent() const {
    constexpr std::int64_t whole = 100;
    return size_ ? std::optional(whole * given_ / std::max({*size_, given_, std::int64_t{1}}))
                 : std::nullopt;
}

void InputFile::fail() const {
    const std::string cause = std::generic_category().message(errno);
    throw Error(codes::input_unreadable, fmt::format("can't read {}: {}", quote(name()), cause),
                {{"file", name()}});
}

}  // namespace weir::runner
