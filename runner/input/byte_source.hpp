#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/time.hpp>

#include "base/file_descriptor.hpp"

namespace weir::runner {

class ByteSource {
  public:
    virtual ~ByteSource() = default;

    // The next bytes, valid until the next call. Empty at the end, and nothing if none have come by
    // `deadline`. Throws codes::input_unreadable.
    [[nodiscard]] virtual std::optional<std::string_view> read(Instant deadline) = 0;

    [[nodiscard]] virtual std::string name() const = 0;
};

// A file, a pipe, or standard input for "-". A regular file never misses a deadline.
class InputFile final : public ByteSource {
  public:
    explicit InputFile(std::string path);

    [[nodiscard]] std::optional<std::string_view> read(Instant deadline) override;
    [[nodiscard]] std::string name() const override;

    [[nodiscard]] bool is_regular() const { return size_.has_value(); }

    // For a regular file, once it has been read to its end. Gives the same span of bytes again,
    // even if the file has grown.
    void rewind();

    // How much of a regular file has been read.
    [[nodiscard]] std::optional<std::int64_t> percent() const;

  private:
    [[noreturn]] void fail() const;

    std::string path_;
    FileDescriptor descriptor_;
    std::string piece_;
    std::int64_t given_ = 0;
    std::optional<std::int64_t> size_;
    std::optional<std::int64_t> limit_;
};

}  // namespace weir::runner
