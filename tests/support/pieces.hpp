#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "input/byte_source.hpp"

namespace weir::test {

// Gives its bytes in pieces, and misses the deadline between any two, as a slow pipe does.
class Pieces final : public runner::ByteSource {
  public:
    Pieces(std::string_view bytes, std::size_t size) : rest_(bytes), size_(size) {}

    std::optional<std::string_view> read(Instant /*deadline*/) override {
        late_ = !late_;
        if (late_) {
            return std::nullopt;
        }
        const std::string_view piece = rest_.substr(0, size_);
        rest_.remove_prefix(piece.size());
        return piece;
    }
    [[nodiscard]] std::string name() const override { return "in"; }
    [[nodiscard]] std::size_t unread() const { return rest_.size(); }

  private:
    std::string_view rest_;
    std::size_t size_;
    bool late_ = false;
};

}  // namespace weir::test
