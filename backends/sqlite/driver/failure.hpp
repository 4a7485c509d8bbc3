#pragma once

#include <string>

#include <weir/context.hpp>

namespace weir::sqlite {

struct Failure {
    int result = 0;        // SQLite's primary result code
    int system_error = 0;  // the errno behind it, if any
    std::string message;
    std::string path;
};

// Throws the Error that stands for a failure of SQLite's, in a call bounded by `context`.
[[noreturn]] void throw_failure(const Failure& failure, const Context& context);

}  // namespace weir::sqlite
