#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>

namespace weir::host {

// Owns a file descriptor.
class Descriptor {
  public:
    explicit Descriptor(int number = -1) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    [[nodiscard]] int get() const { return number_; }

  private:
    int number_;
};

// Differs once the file at a path has been replaced or written to. All zeros if there is none.
using FileVersion = std::array<std::int64_t, 5>;
[[nodiscard]] FileVersion file_version(const std::string& path);

// A copy in memory of a handler's .so. Workers load this, so they all run the code that was
// described, and writing over the file does them no harm.
class Image {
  public:
    // Throws codes::plugin_refused.
    explicit Image(std::string path);

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] int descriptor() const { return copy_.get(); }
    [[nodiscard]] bool outdated() const { return file_version(path_) != version_; }

  private:
    std::string path_;
    FileVersion version_;
    Descriptor copy_;
};

}  // namespace weir::host
