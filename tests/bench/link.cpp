#include "link.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <endian.h>

namespace weir::bench {

Link::Reply Link::run(const std::string& sql, const std::vector<std::string_view>& parameters) {
    const auto found = std::ranges::find(prepared_, sql);
    const std::string name = "s" + std::to_string(found - prepared_.begin());
    if (found == prepared_.end()) {
        checked(PQprepare(connection_.get(), name.c_str(), sql.c_str(), 0, nullptr));
        prepared_.push_back(sql);
    }
    std::vector<const char*> values;
    std::vector<int> lengths;
    for (const std::string_view parameter : parameters) {
        values.push_back(parameter.data());
        lengths.push_back(static_cast<int>(parameter.size()));
    }
    const std::vector<int> formats(values.size(), 1);
    return checked(PQexecPrepared(connection_.get(), name.c_str(), static_cast<int>(values.size()),
                                  values.data(), lengths.data(), formats.data(), 1));
}

void Link::copy(const std::string& sql, std::string_view data) {
    checked(PQexec(connection_.get(), sql.c_str()));
    PQputCopyData(connection_.get(), data.data(), static_cast<int>(data.size()));
    PQputCopyEnd(connection_.get(), nullptr);
    while (PGresult* reply = PQgetResult(connection_.get())) {
        checked(reply);
    }
}

Link::Reply Link::checked(PGresult* given) const {
    Reply reply(given, PQclear);
    const ExecStatusType status = PQresultStatus(given);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_COPY_IN) {
        throw std::runtime_error(PQerrorMessage(connection_.get()));
    }
    return reply;
}

std::int64_t first_number(const Link::Reply& reply, int row) {
    std::uint64_t value = 0;
    if (PQgetlength(reply.get(), row, 0) == sizeof(value)) {
        std::memcpy(&value, PQgetvalue(reply.get(), row, 0), sizeof(value));
    }
    return static_cast<std::int64_t>(be64toh(value));
}

}  // namespace weir::bench
