#pragma once

#include <cstdint>
#include <stop_token>

#include <weir/client.hpp>

#include "input/message_reader.hpp"

namespace weir::runner {

struct Imported {
    std::int64_t produced = 0;  // newly stored
    std::int64_t duplicates = 0;
};

// Stores the file's messages in order, but for the first `skip`. A regular file is checked whole
// first. Any Error says how many were stored, and has both counts among its values. A stop lets the
// batch in flight finish, so that they are exact.
[[nodiscard]] Imported import_file(const Stream& stream, InputFile& file,
                                   const MessageFormat& format, std::int64_t skip,
                                   const std::stop_token& stop);

}  // namespace weir::runner
