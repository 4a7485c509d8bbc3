#include "config/text_file.hpp"

#include <array>
#include <cstdio>
#include <memory>
#include <system_error>

#include <fmt/core.h>

#include <weir/limits.hpp>

#include "config/text_decoder.hpp"

namespace weir::config {

std::string read_text_file(const std::string& path) {
    const auto close = [](std::FILE* open) { std::fclose(open); };
    const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
    std::string text;
    TextDecoder decoder;
    std::array<char, 16 * limits::kib> piece{};
    while (file && std::ferror(file.get()) == 0 && std::feof(file.get()) == 0) {
        decoder.decode({piece.data(), std::fread(piece.data(), 1, piece.size(), file.get())}, text);
        if (text.size() > limits::config_bytes_max) {
            throw Unreadable(fmt::format("it is over the limit of {} MiB",
                                         limits::config_bytes_max / limits::mib));
        }
    }
    if (!file || std::ferror(file.get()) != 0) {
        throw Unreadable(std::generic_category().message(errno));
    }
    decoder.finish(text);
    return text;
}

}  // namespace weir::config
