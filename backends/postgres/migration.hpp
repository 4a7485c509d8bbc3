// Creating Weir's schema, and migrating it. Each function is the backend::Database call of its
// name.
#pragma once

#include <optional>

#include <weir/system.hpp>

#include "pool.hpp"

namespace weir::postgres {

[[nodiscard]] std::optional<TablesVersion> tables_version(Pool& pool, const Context& context);
void create_tables(Pool& pool, const Context& context);
void migrate_up(Pool& pool, const Context& context);
void finish_migration(Pool& pool, const Context& context);

}  // namespace weir::postgres
