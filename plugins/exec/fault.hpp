#pragma once

#include <stdexcept>

namespace weir::exec {

// The program has broken the protocol. The text completes "the program ...".
class Fault : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

}  // namespace weir::exec
