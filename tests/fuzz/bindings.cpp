// A binding, a line end, and a routing key.
#include <algorithm>
#include <vector>

#include <weir/groups.hpp>
#include <weir/text.hpp>

#include "fuzz/targets.hpp"

namespace weir::fuzz {
namespace {

// The definition, by brute force: which beginnings of the key the binding so far can match.
bool matches_by_table(std::string_view binding, std::string_view key) {
    std::vector<char> reached(key.size() + 1);
    reached.front() = 1;
    for (const char c : binding) {
        if (c == '*') {
            std::fill(std::ranges::find(reached, 1), reached.end(), 1);
            continue;
        }
        for (std::size_t i = key.size(); i > 0; --i) {
            reached[i] = reached[i - 1] == 1 && key[i - 1] == c ? 1 : 0;
        }
        reached.front() = 0;
    }
    return reached.back() == 1;
}

}  // namespace

void fuzz_bindings(std::string_view bytes) {
    bytes = bytes.substr(0, 256);
    const std::string binding(take_line(bytes));
    const GroupConfig config{.filter = {.bindings = {binding}}};
    expect(config.filter.binds(bytes) == matches_by_table(binding, bytes),
           "a binding matches as its definition says");
    expect(config.filter.binds(binding), "a binding matches its own text");
    if (is_storable_text(binding)) {
        expect(to_group_config(parse_json(to_json(to_object(config)))) == config,
               "a stored binding reads back the same");
    }
}

}  // namespace weir::fuzz
