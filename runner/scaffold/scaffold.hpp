#pragma once

#include <string>
#include <vector>

namespace weir::runner {

// Writes a new folder `name` that holds a handler's project, and returns the paths of its files.
// Throws, and overwrites nothing, if the folder exists.
std::vector<std::string> write_handler_project(const std::string& name);

}  // namespace weir::runner
