#pragma once

#include "store/parts.hpp"

namespace weir::sqlite {

// Runs a declaration. `find` gives the stored object, if any, and `stands` tells whether it is to
// be left as it is. Only if not does this take the write lock, and call `store`.
template <typename Info, typename Find, typename Stands, typename Store>
Declared<Info> declare_with(File& file, const Context& context, Find find, Stands stands,
                            Store store) {
    const std::optional<Info> seen = file.read(context, find);
    if (seen && stands(*seen)) {
        return {.before = seen, .after = *seen};
    }
    return file.write(context, [&](Transaction& tx) {
        std::optional<Info> before = find(tx);
        if (!before || !stands(*before)) {
            store(tx);
        }
        return Declared<Info>{.before = std::move(before), .after = find(tx).value()};
    });
}

}  // namespace weir::sqlite
