# The build step behind weir_embed: writes FILES to OUTPUT as the string SYMBOL.

set(bytes "")
foreach(file IN LISTS FILES)
    file(READ "${file}" hex HEX)
    string(APPEND bytes "${hex}")
endforeach()
string(LENGTH "${bytes}" digits)
math(EXPR size "${digits} / 2")
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
string(REGEX MATCH "^(.*)::(.*)$" _ "${SYMBOL}")

file(WRITE "${OUTPUT}" "#include <string_view>
namespace ${CMAKE_MATCH_1} {
extern const std::string_view ${CMAKE_MATCH_2};
const std::string_view ${CMAKE_MATCH_2}{\"${bytes}\", ${size}};
}
")
