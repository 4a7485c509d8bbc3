#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <libpq-fe.h>

namespace weir::bench {

// A PostgreSQL connection at its quickest: libpq, prepared statements, and binary both ways.
class Link {
  public:
    using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

    explicit Link(const std::string& url) : connection_(PQconnectdb(url.c_str()), PQfinish) {}

    // Prepares `sql` the first time that it sees it.
    Reply run(const std::string& sql, const std::vector<std::string_view>& parameters = {});

    // Runs a COPY FROM STDIN.
    void copy(const std::string& sql, std::string_view data);

  private:
    Reply checked(PGresult* given) const;

    std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
    std::vector<std::string> prepared_;
};

// An integer of `Bytes` bytes in PostgreSQL's binary format.
template <int Bytes>
[[nodiscard]] std::string binary(std::uint64_t value) {
    std::string bytes;
    for (int i = Bytes - 1; i >= 0; --i) {
        bytes += static_cast<char>(value >> (8 * i));
    }
    return bytes;
}

// The bigint in a row's first column.
[[nodiscard]] std::int64_t first_number(const Link::Reply& reply, int row = 0);

}  // namespace weir::bench
