#include "support/paths.hpp"

namespace weir::test {

std::string build_path(const std::string& relative) { return WEIR_BUILD_DIR "/" + relative; }
std::string source_path(const std::string& relative) { return WEIR_SOURCE_DIR "/" + relative; }

}  // namespace weir::test
