// The one call of the client that reads a config file.
#include <weir/client.hpp>

namespace weir {

Client Client::from_config(const std::string& file) {
    const Config config = load_config(file, ConfigScope::database);
    return Client(config.database, Logger(config.log));
}

}  // namespace weir
