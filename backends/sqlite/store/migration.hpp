// Creating Weir's tables, and migrating them. Each is the backend::Database call of its name,
// within one transaction.
#pragma once

#include <optional>

#include <weir/system.hpp>

#include "driver/transaction.hpp"

namespace weir::sqlite {

[[nodiscard]] std::optional<TablesVersion> tables_version(Transaction& tx);
void create_tables(Transaction& tx);
void migrate_up(Transaction& tx);
void finish_migration(Transaction& tx);

// Whether every writer keeps the tables that format 2 added.
[[nodiscard]] bool release_1_is_shut_out(Transaction& tx);

}  // namespace weir::sqlite
