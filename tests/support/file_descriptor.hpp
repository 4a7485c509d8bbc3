#pragma once

#include <cerrno>
#include <system_error>

#include "base/file_descriptor.hpp"

namespace weir::test {

// Takes the result of the system call `call`, and throws if that failed.
[[nodiscard]] inline FileDescriptor opened(int result, const char* call) {
    if (result < 0) {
        throw std::system_error(errno, std::generic_category(), call);
    }
    return FileDescriptor(result);
}

}  // namespace weir::test
