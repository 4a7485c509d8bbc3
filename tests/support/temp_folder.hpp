#pragma once

#include <string>
#include <string_view>

namespace weir::test {

// A new empty folder, removed with all it holds.
class TempFolder {
  public:
    TempFolder();
    ~TempFolder();
    TempFolder(const TempFolder&) = delete;
    TempFolder& operator=(const TempFolder&) = delete;

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] std::string file(std::string_view name) const;

    // Replaces the file in one step, making the folders in `name`. Returns its path.
    std::string write(std::string_view name, std::string_view bytes) const;

  private:
    std::string path_;
};

// Empty if there is no such file.
[[nodiscard]] std::string read_file(const std::string& path);

// Zero if there is no such file.
[[nodiscard]] std::size_t file_size(const std::string& path);

}  // namespace weir::test
