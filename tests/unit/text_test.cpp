#include <random>

#include <weir/text.hpp>

#include "support/catch.hpp"

using namespace weir;
using namespace std::string_literals;

TEST_CASE("storable text is UTF-8 without a NUL") {
    CHECK(is_storable_text("grüß 日本 🙂"));
    for (const std::string& bad : {"a\0b"s, "\xC3"s, "\xC0\xAF"s, "\xED\xA0\x80"s, "\xFF"s}) {
        CHECK_FALSE(is_storable_text(bad));
    }
    CHECK(to_valid_utf8("a\xFFz\xC3") == "a\uFFFDz\uFFFD");
}

TEST_CASE("long text is cut between characters") {
    CHECK(to_storable_text("abcdef", 6) == "abcdef");
    CHECK(to_storable_text("abcdefg", 6) == "abc...");
    CHECK(to_storable_text("日本語です", 10) == "日本...");
    CHECK(to_storable_text("a\0b"s, 10) == "a\uFFFDb");
}

TEST_CASE("control characters are spelled out") {
    CHECK(escape_controls("a\nb\r\t\x1B[2J\x7F") == R"(a\nb\r\t\u001b[2J\u007f)");
    CHECK(escape_controls("\xC2\x9B\xE2\x80\xA8") == R"(\u009b\u2028)");
    CHECK(escape_controls("grüß") == "grüß");
    CHECK(quote("a\nb") == R"("a\nb")");
    CHECK(quote(std::string(1000, 'x')).size() == 202);
}

TEST_CASE("any bytes become storable text within the limit") {
    std::mt19937 random(1);
    for (int i = 0; i < 2000; ++i) {
        std::string bytes(random() % 40, 0);
        for (char& byte : bytes) {
            byte = static_cast<char>(random());
        }
        const std::size_t limit = random() % 40;
        const std::string text = to_storable_text(bytes, limit);
        REQUIRE((text.size() <= limit && is_storable_text(text)));
        REQUIRE(escape_controls(bytes).find_first_of("\n\r\x1B") == std::string::npos);
    }
}
