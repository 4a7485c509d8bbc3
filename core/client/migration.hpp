// When the tables may be created, migrated and used. A backend takes the steps.
#pragma once

#include <optional>

#include <weir/backend.hpp>

namespace weir {

// Throws the Error that says why this build can't use these tables, if it can't.
void require_usable(const std::optional<TablesVersion>& tables);

// As Client::migrate and Client::finish_migration.
TablesVersion migrate_up(const Context& context, backend::Backend& backend, const Logger& logger);
TablesVersion finish_migration(const Context& context, backend::Backend& backend);

}  // namespace weir
