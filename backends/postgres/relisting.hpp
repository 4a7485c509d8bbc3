#pragma once

#include "pool.hpp"

namespace weir::postgres {

// schema/routines/partitions.sql says why an insert into the log may find no partition at first.
inline bool found_no_partition(const Error& error) {
    return has_sqlstate(error, "23514");  // check violation
}

inline void relist_partitions(Pool& pool, const Context& context) {
    pool.write(context, "CALL routine.relist_partitions()");
}

// Pool::write, for a procedure that inserts into the log.
inline Result write_to_log(Pool& pool, const Context& context, std::string_view sql,
                           const Parameters& parameters) {
    try {
        return pool.write(context, sql, parameters);
    } catch (const Error& error) {
        if (!found_no_partition(error)) {
            throw;
        }
    }
    relist_partitions(pool, context);
    return pool.write(context, sql, parameters);
}

}  // namespace weir::postgres
