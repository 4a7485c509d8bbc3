#include "support/fake_clock.hpp"

#include <glob.h>

#include <stdexcept>

namespace weir::test {

ProcessOptions with_faketime(const std::string& variable, const std::string& value) {
    glob_t found{};
    if (glob("/usr/lib/*/faketime/libfaketimeMT.so.1", 0, nullptr, &found) != 0) {
        throw std::runtime_error("libfaketime is missing: run `scripts/need test`");
    }
    const std::string library = found.gl_pathv[0];
    globfree(&found);
    return {
        .env = {{"LD_PRELOAD", library}, {variable, value}, {"FAKETIME_DONT_FAKE_MONOTONIC", "1"}}};
}

}  // namespace weir::test
