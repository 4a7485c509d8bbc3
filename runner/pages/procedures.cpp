#include "pages/procedures.hpp"

#include <string>

namespace weir::runner {

extern const std::string_view troubleshooting_page;

std::string_view procedure_text(std::string_view title) {
    const std::string heading = "\n## " + std::string(title) + "\n\n";
    const std::size_t start = troubleshooting_page.find(heading);
    if (start == std::string_view::npos) {
        return {};
    }
    const std::string_view rest = troubleshooting_page.substr(start + heading.size());
    return rest.substr(0, rest.find("\n## "));
}

}  // namespace weir::runner
