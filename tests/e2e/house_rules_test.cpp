// Dependencies point inward: runner -> core <- backends, and handlers see only their own headers.
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "support/results.hpp"

namespace house_rules_test {

using namespace weir::test;

namespace {

// The lines below `folder` that include a header which matches the Perl expression.
std::string includes(const std::string& folder, const std::string& header) {
    const Finished found = run({"grep", "-rnP", "--include=*.[ch]", "--include=*.[ch]pp",
                                "^#include " + header, source_path(folder)});
    return found.out + found.err;
}

const std::string database_header = "<(pqxx|libpq|postgres|soci|sqlite)";

}  // namespace

TEST_CASE("neither the runner nor libweir links a database library") {
    for (const char* file : {"bin/runner", "lib/libweir.so"}) {
        const std::string libraries = run({"ldd", build_path(file)}).out;
        INFO(libraries);
        // A tab comes before each library's name. Its path may have any words.
        CHECK(contains(libraries, "\tlibc.so"));
        for (const char* name : {"\tlibpq", "\tlibsoci", "\tlibsqlite"}) {
            CHECK_FALSE(contains(libraries, name));
        }
    }
}

TEST_CASE("only backends include a database's headers") {
    CHECK(contains(includes("backends", database_header), "#include"));
    for (const char* folder : {"core", "runner", "plugins"}) {
        CHECK(includes(folder, database_header) == "");
    }
}

TEST_CASE("bundled handlers include only the handler headers") {
    CHECK(contains(includes("plugins", "<weir/handler"), "#include"));
    CHECK(includes("plugins", "<weir/(?!handler)") == "");
}

TEST_CASE("public headers need nothing but each other and the standard library") {
    // Typed code alone needs Boost.
    for (const std::string& line :
         split_lines(includes("core/include", R"((?!<weir/|<\w+(\.h)?>))"))) {
        CHECK_THAT(line, Catch::Matches(".*/include/weir/typed/.*#include <boost/.*"));
    }
    const std::string typed_header = "<weir/(typed|delivery)";
    CHECK(includes("core/include/weir/handler", typed_header) == "");
    CHECK(includes("core/include/weir/handler.hpp", typed_header) == "");
}

}  // namespace house_rules_test
