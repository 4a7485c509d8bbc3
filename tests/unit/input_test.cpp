#include <weir/codes.hpp>

#include "input/message_reader.hpp"
#include "support/catch.hpp"
#include "support/pieces.hpp"

using namespace weir;
using namespace weir::runner;
using weir::test::Pieces;

namespace {

using Texts = std::vector<std::string>;

// The values, and after them the code, line and column of any error.
Texts read_from(Pieces& source, Arrays arrays) {
    ValueReader reader(source, arrays, 100);
    Texts read;
    try {
        while (!reader.ended()) {
            if (const auto value = reader.next()) {
                read.emplace_back(*value);
            }
        }
    } catch (const Error& error) {
        read.push_back(error.code().id + ' ' + to_text(member(error.values(), "line")) + ':' +
                       to_text(member(error.values(), "column")));
    }
    return read;
}

// The result must not depend on where the pieces end.
Texts read(std::string_view bytes, Arrays arrays = Arrays::unstated) {
    Pieces whole(bytes, bytes.size() + 1);
    Texts expected = read_from(whole, arrays);
    for (std::size_t size = 1; size < bytes.size(); ++size) {
        Pieces source(bytes, size);
        INFO("in pieces of " << size);
        REQUIRE(read_from(source, arrays) == expected);
    }
    return expected;
}

std::string utf16(std::u16string_view text, bool big_endian) {
    std::string bytes;
    for (const char16_t unit : text) {
        const char low = static_cast<char>(unit);
        const char high = static_cast<char>(unit >> 8U);
        bytes += big_endian ? std::string{high, low} : std::string{low, high};
    }
    return bytes;
}

}  // namespace

TEST_CASE("values keep their exact bytes") {
    CHECK(read("{\"a\": 1.50}\r\n\r\n\t{\n  \"b\": \"日本\\u0000\"\n}\r-12e3 true null \"x\" 7") ==
          Texts{"{\"a\": 1.50}", "{\n  \"b\": \"日本\\u0000\"\n}", "-12e3", "true", "null", "\"x\"",
                "7"});
    CHECK(read(R"("\ud83d" 1e99999999999 ["\ude00\ud83d", 1E-99999999999, "and more text"] 2)") ==
          Texts{R"("\ud83d")", "1e99999999999",
                R"(["\ude00\ud83d", 1E-99999999999, "and more text"])", "2"});
    CHECK(read("123456789012345678901234567890") == Texts{"123456789012345678901234567890"});
    CHECK(read("").empty());
    CHECK(read(" \r\n").empty());
    CHECK(read("1") == Texts{"1"});
}

TEST_CASE("byte-order marks and UTF-16 are understood") {
    const Texts expected{"{\"é\":\"🙂\"}", "2"};
    CHECK(read("\xEF\xBB\xBF{\"é\":\"🙂\"}\n\xEF\xBB\xBF"
               "2\n") == expected);
    for (const bool big_endian : {false, true}) {
        CHECK(read(utf16(u"\uFEFF{\"é\":\"🙂\"}\r\n2\r\n", big_endian)) == expected);
        CHECK(read(utf16(u"{\"é\":\"🙂\"}\r\n2", big_endian)) == expected);
    }
    CHECK(read(utf16(u"{}\n", false) + 'x') == Texts{"{}", "SQL0097 2:1"});
}

TEST_CASE("a fault has its line and column") {
    CHECK(read("{}\n{\"é\": nope}\n{}").back() == "SQL0097 2:7");
    CHECK(read("{}\r\n{}\r\n{\"a\":1,}\r\n").back() == "SQL0097 3:8");
    CHECK(read("{}\r{}\r  {'a':1}").back() == "SQL0097 3:4");
    CHECK(read("{}\n{\"a\":\n[1,") == Texts{"{}", "SQL0097 2:1"});
    CHECK(read("{},\n{}") == Texts{"{}", "SQL0097 1:3"});
    CHECK(read("{} {}[]") == Texts{"{}", "{}", "SQL0097 1:6"});
    CHECK(read("[1] [2][3]", Arrays::split) == Texts{"1", "2", "SQL0097 1:8"});
    CHECK(read("{}\xEF\xBB\xBF{}") == Texts{"{}", "{}"});
    CHECK(read(R"({"a":"\ud83d", "b":1e99999999999,})") == Texts{"SQL0097 1:34"});
    CHECK(read("2026-03-01") == Texts{"SQL0097 1:5"});
    CHECK(read("\"caf\xE9 au lait\"\n").back().starts_with("SQL0097 1:"));
    CHECK(read("1\n \"" + std::string(99, 'x') + "\"\n") == Texts{"1", "SQL0203 2:2"});
    CHECK(read('"' + std::string(98, 'x') + "\"   \n").at(0).size() == 100);
}

TEST_CASE("one top-level array is split, kept whole, or refused") {
    const std::string array = "[ {\"a\":[1,2]} ,\n 2,\"]\",[3]]\n";
    CHECK(read(array) == Texts{"SQL0201 :"});
    CHECK(read(array, Arrays::split) == Texts{"{\"a\":[1,2]}", "2", "\"]\"", "[3]"});
    CHECK(read(array, Arrays::whole) == Texts{array.substr(0, array.size() - 1)});
    CHECK(read("[1]\n[2]") == Texts{"[1]", "[2]"});
    CHECK(read("[] [1] {}", Arrays::split) == Texts{"1", "{}"});
    CHECK(read("[1 2]", Arrays::split) == Texts{"1", "SQL0097 1:4"});
    CHECK(read("[1,]", Arrays::split) == Texts{"1", "SQL0097 1:4"});
    CHECK(read("[1,2", Arrays::split) == Texts{"1", "2", "SQL0097 1:5"});
}

TEST_CASE("a value that never ends is refused before the rest is read") {
    const std::string endless = "{\"a\":\"" + std::string(100'000, 'x');
    Pieces source(endless, 64);
    CHECK(read_from(source, Arrays::unstated) == Texts{"SQL0203 1:1"});
    CHECK(source.unread() > 99'000);
}

TEST_CASE("an envelope gives its payload's exact bytes, and its fields win over the flags") {
    const Message message =
        open_envelope(R"( { "key" : "a,}" , "p\u0061yload" : {"n": 1.10} , "headers": {"h":"v"} })",
                      {{"key", "flag"}, {"routing_key", "flag"}});
    CHECK(message.payload == R"({"n": 1.10})");
    CHECK(message.fields.key == "a,}");
    CHECK(message.fields.routing_key == "flag");
    CHECK(message.fields.headers == Headers{{"h", "v"}});
    CHECK(open_envelope(R"({"payload":null})").payload == "null");
    for (const char* bad : {"7", "{}", R"({"key":"a"})", R"({"payload":1,"payload":2})",
                            R"({"payload":1,"kye":"a"})", R"({"payload":1,"rank":"high"})"}) {
        CAPTURE(bad);
        CHECK_THROWS_AS(open_envelope(bad), Error);
    }
}
