// Finding and opening the shared libraries of both kinds of plugin.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weir/error.hpp>
#include <weir/names.hpp>

namespace weir {
namespace host {
enum class PluginKind : std::uint8_t { backend, handler };
}

template <>
struct Words<host::PluginKind> {
    static constexpr std::array all{"backend", "handler"};
};
}  // namespace weir

namespace weir::host {

// A path below lib/weir, which is found from libweir's own file.
[[nodiscard]] std::string bundled_path(std::string_view relative);

// The name of each NAME.so in `dirs` or among the bundled plugins, once and in order.
[[nodiscard]] std::vector<std::string> plugin_names(PluginKind kind,
                                                    const std::vector<std::string>& dirs);

// True for text with a slash, or that ends in ".so". Any other is a plugin's name.
[[nodiscard]] bool is_plugin_path(std::string_view name_or_path);

// The absolute path of a plugin. A name is looked for in `dirs` and then among the bundled plugins.
// Throws codes::no_such_plugin.
[[nodiscard]] std::string find_plugin(PluginKind kind, const std::string& name_or_path,
                                      const std::vector<std::string>& dirs);

using EntryPoint = void (*)();

// Loads a plugin for the life of the process, and returns its function weir_KIND_entry.
// Throws `refusal`.
[[nodiscard]] EntryPoint open_plugin(PluginKind kind, const std::string& path);

// codes::plugin_refused. `cause` completes "could not be loaded: ".
[[nodiscard]] Error refusal(PluginKind kind, const std::string& path, std::string_view cause);

// Whether `error` refuses a library that loads, but is not that kind of plugin.
[[nodiscard]] bool lacks_entry_point(const Error& error);

}  // namespace weir::host
