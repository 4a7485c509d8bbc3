// Lists of ids, stored and bound as JSON arrays.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weir/value.hpp>

namespace weir::sqlite {

template <typename Ids>
[[nodiscard]] std::string to_id_list(const Ids& ids) {
    return to_json(Array(ids.begin(), ids.end()));
}

template <typename Id>
[[nodiscard]] std::vector<Id> from_id_list(std::string_view json) {
    const Value list = parse_json(json);
    std::vector<Id> ids;
    for (const Value& id : list.get<Array>()) {
        ids.push_back(static_cast<Id>(id.get<std::int64_t>()));
    }
    return ids;
}

}  // namespace weir::sqlite
