#pragma once

#include <string>
#include <string_view>

namespace weir::http {

[[nodiscard]] std::string sha256_base64(std::string_view bytes);

// Its time reveals neither where the two differ, nor whether their lengths do.
[[nodiscard]] bool same_secret(std::string_view given, std::string_view expected);

}  // namespace weir::http
