#include "input/progress.hpp"

#include <unistd.h>

#include <cstdio>

#include <fmt/core.h>

namespace weir::runner {
namespace {

constexpr const char* clear_line = "\r\x1B[K";
constexpr std::chrono::milliseconds refresh_interval(100);

}  // namespace

Progress::Progress() : on_terminal_(::isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
    if (shown_at_) {
        std::fputs(clear_line, stderr);
    }
}

void Progress::show(std::string_view verb, std::int64_t count,
                    std::optional<std::int64_t> percent) {
    if (!on_terminal_ || count == 0 ||
        (shown_at_ && steady_now() < *shown_at_ + refresh_interval)) {
        return;
    }
    shown_at_ = steady_now();
    const std::string share = percent ? fmt::format(" ({}%)", *percent) : "";
    std::fputs(fmt::format("{}{} {} messages{}", clear_line, verb, count, share).c_str(), stderr);
}

}  // namespace weir::runner
