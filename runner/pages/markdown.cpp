#include "pages/markdown.hpp"

#include <cctype>

namespace weir::runner {

std::string page_heading(std::string_view title) {
    return "<!-- Written by `make docs` from declarations in the source. -->\n\n# " +
           std::string(title) + '\n';
}

std::string anchor(std::string_view heading) {
    std::string fragment;
    for (const unsigned char c : heading) {
        if (std::isalnum(c) != 0 || c == '_') {
            fragment += static_cast<char>(std::tolower(c));
        } else if (c == ' ' || c == '-') {
            fragment += '-';
        }
    }
    return fragment;
}

std::string table_heading(const std::vector<std::string>& cells) {
    return '\n' + table_row(cells) + table_row(std::vector<std::string>(cells.size(), "---"));
}

std::string table_row(const std::vector<std::string>& cells) {
    std::string row = "|";
    for (const std::string& cell : cells) {
        row += ' ';
        for (const char c : cell) {
            row.append(c == '|' ? "\\" : "").push_back(c);
        }
        row += " |";
    }
    return row + '\n';
}

}  // namespace weir::runner
