#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/file_descriptor.hpp"

namespace weir::host {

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
    FileDescriptor copy_;
};

}  // namespace weir::host
