// The VFS, SQLite's layer over the operating system, that Weir's own connections use.
//
// It locks the same bytes as SQLite's "unix" VFS, so the two can share a file. It differs in that:
// - its locks belong to the connection and not to the process, so they are safe from another copy
//   of SQLite in the process and from a fork (descriptor.hpp);
// - a checkpoint always holds the write lock (wal_index.hpp).
//
// It handles the database and its -shm file. The "unix" VFS gets the other files, which are never
// locked, and a database that this process may only read.
#pragma once

namespace weir::sqlite::vfs {

// The name to give sqlite3_open_v2. The first call registers the VFS, though not as the default.
[[nodiscard]] const char* registered_name();

}  // namespace weir::sqlite::vfs
