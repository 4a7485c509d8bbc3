#include "http/dashboard.hpp"

#include <fmt/core.h>

#include "http/digest.hpp"

namespace weir::http {

// The build embeds these from runner/dashboard/ and from the system's Chart.js.
extern const std::string_view dashboard_html;
extern const std::string_view dashboard_css;
extern const std::string_view dashboard_js;
extern const std::string_view chart_js;

Reply dashboard_page() {
    static const std::string text = fmt::format(
        fmt::runtime(dashboard_html),
        fmt::arg("style", fmt::format("<style>{}</style>", dashboard_css)),
        fmt::arg("scripts",
                 fmt::format("<script>{}</script><script>{}</script>", chart_js, dashboard_js)));
    static const Reply page{
        .content_type = "text/html; charset=utf-8",
        // Anyone may ask for the page, so all replies share one copy of it.
        .rest = {.bytes = text.size(), .next = [] { return std::string_view(text); }},
        .headers = {{"Content-Security-Policy",
                     fmt::format("default-src 'none'; script-src 'sha256-{}' 'sha256-{}'; "
                                 "style-src 'sha256-{}'; connect-src 'self'; img-src data:; "
                                 "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                 "require-trusted-types-for 'script'",
                                 sha256_base64(chart_js), sha256_base64(dashboard_js),
                                 sha256_base64(dashboard_css))}}};
    return page;
}

}  // namespace weir::http
