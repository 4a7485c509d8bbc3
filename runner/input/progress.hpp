#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <weir/time.hpp>

namespace weir::runner {

// One line on stderr that rewrites itself, and is gone at the end. Silent unless that is a
// terminal.
class Progress {
  public:
    Progress();
    ~Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;

    // `verb` is what has been done to `count` messages.
    void show(std::string_view verb, std::int64_t count, std::optional<std::int64_t> percent);

  private:
    bool on_terminal_;
    std::optional<Instant> shown_at_;
};

}  // namespace weir::runner
