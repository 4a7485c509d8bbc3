#pragma once

#include <stdexcept>
#include <string>

namespace weir::config {

// The text says why, as in "No such file or directory".
class Unreadable : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

// A file of up to limits::config_bytes_max, in UTF-8. Throws Unreadable.
[[nodiscard]] std::string read_text_file(const std::string& path);

}  // namespace weir::config
