#include "input/text_window.hpp"

#include <algorithm>

namespace weir::runner {
namespace {

// A line ends with LF, CR LF or CR. `after_return` is whether a CR came just before `text`.
Position advance(Position position, std::string_view text, bool after_return) {
    constexpr auto none = std::string_view::npos;
    std::size_t line_start = 0;
    for (std::size_t at = 0; (at = text.find('\r', at)) != none; line_start = ++at) {
        ++position.line;
    }
    for (std::size_t at = 0; (at = text.find('\n', at)) != none; ++at) {
        position.line += (at == 0 ? after_return : text[at - 1] == '\r') ? 0 : 1;
        line_start = std::max(line_start, at + 1);
    }
    const auto starts_character = [](unsigned char c) { return (c & 0xC0U) != 0x80U; };
    position.column = (line_start > 0 ? 1 : position.column) +
                      std::ranges::count_if(text.substr(line_start), starts_character);
    return position;
}

}  // namespace

bool TextWindow::extend(Instant deadline) {
    if (used_ > 0) {
        start_ = position(text().data());
        after_return_ = buffer_[used_ - 1] == '\r';
        buffer_.erase(0, used_);
        used_ = 0;
    }
    // An unfinished value is scanned again from its start, so the window at least doubles while
    // bytes keep coming. That keeps the cost of a large value linear.
    const std::size_t wanted = 2 * buffer_.size() + 1;
    bool extended = false;
    while (!complete_ && buffer_.size() < wanted) {
        const auto bytes = source_.read(deadline);
        if (!bytes) {
            break;
        }
        extended = true;
        complete_ = bytes->empty();
        decoder_.decode(*bytes, buffer_);
        deadline = std::min(deadline, steady_now() + std::chrono::milliseconds(50));
    }
    if (complete_) {
        decoder_.finish(buffer_);
    }
    return extended;
}

Position TextWindow::position(const char* byte) const {
    return advance(start_, {buffer_.data(), byte}, after_return_);
}

}  // namespace weir::runner
