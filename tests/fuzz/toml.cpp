// A config file, for the measuring that comes before its parser.
#include <algorithm>

#include <toml++/toml.h>

#include <weir/limits.hpp>

#include "config/toml_bounds.hpp"
#include "fuzz/targets.hpp"

namespace weir::fuzz {
namespace {

std::size_t depth_of(const toml::node& node) {
    std::size_t deepest = 0;
    if (const toml::table* table = node.as_table()) {
        for (const auto& [name, child] : *table) {
            deepest = std::max(deepest, 1 + depth_of(child));
        }
    } else if (const toml::array* array = node.as_array()) {
        for (const toml::node& child : *array) {
            deepest = std::max(deepest, depth_of(child));
        }
    }
    return deepest;
}

}  // namespace

void fuzz_toml(std::string_view bytes) {
    const auto excess = config::find_excess(bytes);
    toml::table tree;
    try {
        tree = toml::parse(bytes);
    } catch (const toml::parse_error&) {
        return;
    }
    expect(!excess || depth_of(tree) > limits::config_key_parts_max,
           "only a real key is refused for its parts");
    expect(config::find_excess(std::string(bytes) + '\n' +
                               std::string(limits::config_key_parts_max, '.'))
               .has_value(),
           "strings and comments end where the parser ends them");
}

}  // namespace weir::fuzz
