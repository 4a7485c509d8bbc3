#pragma once

#include "pool.hpp"

namespace weir::postgres {

// Pool::write, for a procedure that inserts into the log. schema/partitions.sql says why it may
// find no partition at first.
inline Result write_to_log(Pool& pool, const Context& context, std::string_view sql,
                           const Parameters& parameters) {
    try {
        return pool.write(context, sql, parameters);
    } catch (const Error& error) {
        if (!has_sqlstate(error, "23514")) {  // check violation
            throw;
        }
    }
    pool.write(context, "CALL routine.relist_partitions()");
    return pool.write(context, sql, parameters);
}

}  // namespace weir::postgres
