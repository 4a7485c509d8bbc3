#include <weir/codes.hpp>
#include <weir/log.hpp>

#include "support/catch.hpp"
#include "support/log_lines.hpp"

using namespace weir;
using namespace std::chrono_literals;

namespace {

const Code slow{
    .id = "TEST0001", .level = Level::warn, .message = "it was slow", .fields = {"group", "took"}};
const Code broken{.id = "TEST0002", .message = "it broke", .fields = {"why"}};

struct Log {
    explicit Log(const LogConfig& config = {})
        : logger(
              config, [this](std::string_view line) { lines.emplace_back(line); },
              [this] { return now; }) {}

    [[nodiscard]] test::LogLine last() const { return test::parse_log(lines.back() + '\n').at(0); }

    std::vector<std::string> lines;
    Time now = parse_time("2026-03-01T09:00:00.123456Z").value();
    Logger logger;
};

}  // namespace

TEST_CASE("a line has its fields in order, then context, and no key twice") {
    Log log;
    log.logger.with("stream", "payments")
        .with("group", "other")
        .event(slow, {"billing", Duration(1500ms)});
    CHECK(log.lines.at(0) ==
          R"(time=2026-03-01T09:00:00.123Z level=WARN msg="it was slow" code=TEST0001 )"
          "group=billing took=1.5s stream=payments");
}

TEST_CASE("no value can end a line or forge a field") {
    Log log;
    const std::string hostile = "a\nlevel=ERROR \"b\" \\ \x1B[2J";
    log.logger.event(broken, {hostile});
    CHECK(log.lines.at(0).find_first_of("\n\x1B") == std::string::npos);
    CHECK(log.last().names() == std::vector<std::string>{"time", "level", "msg", "code", "why"});
    CHECK(log.last()["why"] == hostile);
}

TEST_CASE("repeats are dropped for the window, and counted") {
    Log log;
    for (int i = 0; i < 1000; ++i) {
        log.logger.event(slow, {"billing", i});
        log.now += 50ms;
    }
    CHECK(log.lines.size() == 1);
    log.now += 10s;
    log.logger.event(slow, {"billing", 0});
    CHECK(log.last()["suppressed_count"] == "999");
    CHECK(log.logger.counts().at(0).count == 1001);

    log.logger.new_instance().event(slow, {"other", 0});
    CHECK(log.last()["group"] == "other");
    CHECK(log.last()["suppressed_count"].empty());
}

TEST_CASE("a window of zero drops nothing") {
    Log log({.suppress_window = 0s});
    log.logger.event(slow);
    log.logger.event(slow);
    CHECK(log.lines.size() == 2);
}

TEST_CASE("an error carries its operation's last 64 records, even those below the level") {
    Log log({.level = Level::error, .format = LogFormat::json});
    const Logger operation = log.logger.new_operation();
    for (int i = 0; i < 100; ++i) {
        operation.debug("step", {{"n", i}});
    }
    log.logger.info("another operation");
    CHECK(log.lines.empty());
    operation.event(broken, {"x"});
    const Array preceding = parse_json(log.lines.at(0))["preceding"].get<Array>();
    REQUIRE(preceding.size() == 64);
    CHECK(to_text(preceding.front()["n"]) == "36");
    CHECK(to_text(preceding.back()["n"]) == "99");
}

TEST_CASE("an error is an object in JSON, and one value in logfmt") {
    const Error error = Error(codes::no_such_stream, "it is gone", {{"stream", "payments"}})
                            .with_cause({codes::database_busy, "locked"});
    Log json({.format = LogFormat::json});
    json.logger.failure(error);
    const Value logged = parse_json(json.lines.at(0))["error"];
    CHECK(to_text(logged["code"]) == "SQL0005");
    CHECK(to_text(logged["values"]["stream"]) == "payments");
    CHECK(to_text(logged["cause"]["recovery"]) == "transient");

    Log logfmt;
    logfmt.logger.failure(error);
    CHECK(logfmt.last()["error"] == to_json(logged));
}
