#include "support/temp_folder.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace weir::test {

namespace fs = std::filesystem;

TempFolder::TempFolder() : path_(fs::canonical(fs::temp_directory_path()) / "weir-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
        throw std::system_error(errno, std::generic_category(), "mkdtemp");
    }
}

TempFolder::~TempFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

std::string TempFolder::file(std::string_view name) const { return fs::path(path_) / name; }

std::string TempFolder::write(std::string_view name, std::string_view bytes) const {
    std::string path = file(name);
    fs::create_directories(fs::path(path).parent_path());
    std::ofstream(path + ".new", std::ios::binary) << bytes;
    fs::rename(path + ".new", path);
    return path;
}

std::string read_file(const std::string& path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return std::move(bytes).str();
}

std::size_t file_size(const std::string& path) {
    std::error_code absent;
    const auto size = fs::file_size(path, absent);
    return absent ? 0 : size;
}

}  // namespace weir::test
