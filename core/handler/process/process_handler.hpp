#pragma once

#include <memory>

#include "handler/process/image.hpp"
#include "handler/services.hpp"

namespace weir::host {

// An instance that runs in a worker process. Throws codes::handler_not_created.
[[nodiscard]] std::unique_ptr<Handler> create_in_worker(std::shared_ptr<const Image> image,
                                                        Placement placement,
                                                        std::unique_ptr<Services> services);

}  // namespace weir::host
