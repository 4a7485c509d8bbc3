#include "codes.hpp"

namespace weir::sqlite {

const Code& writer_blocked() {
    static const Code& code = declare_code({
        .id = "SQL0230",
        .level = Level::warn,
        .recovery = Recovery::transient,
        .message = "waiting for another connection's write transaction to end",
        .fields = {"path", "waited"},
        .meaning = "SQLite has one writer at a time, and another connection has been that writer "
                   "for over a second. Nothing is lost: Weir waits, and a call that reaches its "
                   "deadline fails having changed nothing.",
        .fix = "Find the program that has the file open (`fuser -v FILE`), and commit its "
               "transaction sooner. If it must stay open for long, use PostgreSQL.",
        .procedure = "Messages are not being claimed",
    });
    return code;
}

const Code& wal_pinned() {
    static const Code& code = declare_code({
        .id = "SQL0231",
        .level = Level::warn,
        .recovery = Recovery::transient,
        .message = "a long read keeps the write-ahead log from shrinking",
        .fields = {"path", "wal_bytes"},
        .meaning = "SQLite can't reuse its -wal file while a reader still needs an old snapshot, "
                   "and the file has grown past 64 MiB. It shrinks once that reader ends.",
        .fix = "Find the program that has the file open (`fuser -v FILE`), and end its read "
               "transaction or reset its unfinished statement.",
    });
    return code;
}

}  // namespace weir::sqlite
