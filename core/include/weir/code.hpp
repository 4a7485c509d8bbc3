// Log codes. A warning, error or alert is declared once, and its log line, `runner explain` and the
// reference page all come from that declaration.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

enum class Level : std::uint8_t { debug, info, warn, error };

// Whether the same call can succeed later with nothing changed by its caller.
enum class Recovery : std::uint8_t { permanent, transient };

[[nodiscard]] std::string_view to_string(Level level);  // "WARN"
[[nodiscard]] std::string_view to_string(Recovery recovery);

struct Code {
    std::string id;  // such as "SQL0026"
    Level level = Level::error;
    Recovery recovery = Recovery::permanent;  // of an Error with this code
    std::string message{};                    // the log line's msg
    std::vector<std::string> fields{};        // in the order of the line
    std::string meaning{};                    // when it is logged
    std::string fix{};                        // what to do
    std::string procedure{};                  // the title of a troubleshooting procedure, if any
};

// Registers a code for the life of the process. Declaring the same code again returns the first.
// Throws std::invalid_argument if the id is taken by another message. Any thread.
const Code& declare_code(Code code);

// Ignores letter case. Null if no such code is declared.
[[nodiscard]] const Code* find_code(std::string_view id);

// Ordered by id.
[[nodiscard]] std::vector<const Code*> declared_codes();

}  // namespace weir
