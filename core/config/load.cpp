#include <algorithm>

#include <fmt/core.h>

#include <weir/config.hpp>

#include "config/sections.hpp"

namespace weir {
namespace config {
namespace {

void read_section(const Document& document, const Node& node, const Section& section,
                  Config& config, ConfigScope scope) {
    const auto read_one = [&](const Node& table) {
        if (section.read) {
            section.read(document, table, section.keys(config), config, scope);
        } else {
            read_table(document, table, section.keys(config));
        }
    };
    const auto is_table = [](const Node& child) { return child.kind == Node::Kind::table; };
    if (!section.repeats) {
        read_one(node);
    } else if (node.kind == Node::Kind::list && std::ranges::all_of(node.children, is_table)) {
        std::ranges::for_each(node.children, read_one);
    } else {
        throw document.fault(node, node.key + " must be a list of tables",
                             fmt::format("Start each with [[{}]], in double brackets.", node.key));
    }
}

}  // namespace
}  // namespace config

Config load_config(const std::string& file, ConfigScope scope) {
    const config::Document document(file);
    Config loaded{.file = document.absolute_file()};
    config::Keys keys;
    for (const config::Section& section : config::sections()) {
        keys.push_back({.setting = {.name = section.name}});
        if (section.scope <= scope) {
            keys.back().read = [&](const config::Document& /*same*/, const config::Node& node) {
                config::read_section(document, node, section, loaded, scope);
            };
        }
    }
    config::read_table(document, document.root(), keys);
    if (scope >= ConfigScope::database && loaded.database.backend.empty()) {
        throw document.fault({.key = "database"}, "the config has no [database]",
                             R"(Add [database], with backend = "sqlite" and path = "weir.db".)");
    }
    return loaded;
}

}  // namespace weir
