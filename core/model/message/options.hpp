#pragma once

#include "model/message/field_table.hpp"

namespace weir {

// Calls `visit` with the name and the member pointer of each message option.
template <typename Visit>
void for_each_option(Visit visit) {
    for_each_field([&]<typename F>(const F& field) {
        if constexpr (F::is_option) {
            visit(field.info.name, field.member);
        }
    });
}

}  // namespace weir
