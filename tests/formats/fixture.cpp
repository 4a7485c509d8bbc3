#include "formats/fixture.hpp"

#include <fmt/core.h>

#include "support/paths.hpp"

namespace weir::test {

std::string fixture_path(const TestDatabase& database, std::int32_t version) {
    return source_path(fmt::format("tests/formats/version_{}/weir.{}", version,
                                   database.is_sqlite() ? "sqlite" : "pgdump"));
}

std::string first_abi_toml() {
    return fmt::format(
        "[[consumer]]\nstream = 'jobs'\ngroup = 'emitter'\nhandler = '{}'\nbindings = ['emit.*']\n",
        build_path("tests/handlers/first_abi.so"));
}

}  // namespace weir::test
