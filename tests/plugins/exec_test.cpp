#include "plugins/handlers.hpp"

namespace weir::test {
namespace {

using Catch::Contains;
using host::TestOutcome;
using namespace std::chrono_literals;

std::string child_script() { return source_path("tests/plugins/exec_child.py"); }

Object child_settings() { return {{"command", Array{"python3", child_script()}}}; }

Message order(const std::string& key, const std::string& payload = "{}") {
    return {payload, {.key = key}};
}

Message say(const std::string& lines) { return order("say", to_json(lines)); }

std::vector<std::int64_t> pids_in(const std::string& log) {
    std::vector<std::int64_t> pids;
    for (const LogLine& line : parse_log(log)) {
        if (line["msg"].starts_with("pid ")) {
            pids.push_back(std::stoll(line["msg"].substr(4)));
        }
    }
    return pids;
}

TEST_CASE("exec: the Python example emits a receipt for each payment") {
    ON_BOTH_BACKENDS(database);
    UNDER_BOTH_ISOLATIONS(isolation);
    const Deployment weir(
        database, stream_toml("jobs") + stream_toml("receipts") +
                      probe_toml("receipts", "watcher") +
                      consumer_toml("g", "exec",
                                    isolation + "settings.command = ['python3', 'receipts.py']"));
    weir.folder().write("receipts.py", read_file(source_path("examples/receipts.py")));
    weir.ok({"apply"});
    weir.ok({"produce", "jobs", "{\"invoice\":\n7}", "--key", "é"});
    weir.produce("jobs", {"{}", R"({"invoice":8})"});
    weir.ok({"--drain"}, {.folder = "/"});

    const auto receipts = weir.ends("watcher");
    REQUIRE(receipts.size() == 2);
    CHECK(receipts[0].payload == R"({"receipt_for": 7})");
    CHECK(receipts[0].key == "é");
    CHECK_THAT(weir.ok({"dead", "list", "jobs", "g"}).out, Contains("the payment has no invoice"));
}

TEST_CASE("exec: the program gets its arguments as they are, and each message on one line") {
    const TempFolder folder;
    Tried exec("exec", {{"command", Array{"python3", child_script(), "$HOME; *"}},
                        {"dir", folder.path()},
                        {"env", Object{{"ADDED", "yes"}}}});
    const std::string padding(3 * limits::mib, 'x');
    const auto result =
        exec.run({"[1.50,\r\n\"" + padding + "\"]",
                  {.key = "echo", .routing_key = "a\n\"b", .headers = {{"h", "v"}}}});
    const Value seen = parse_json(result.emits.at(0).message.payload);
    CHECK(to_json(Array{seen["folder"], seen["added"], seen["args"]}) ==
          to_json(Array{folder.path(), "yes", Array{"$HOME; *"}}));
    CHECK(to_text(seen["line"]).ends_with("\"payload\":[1.50,  \"" + padding + "\"]}\n"));

    const Value line = parse_json(to_text(seen["line"]));
    CHECK(to_json(Array{line["type"], line["protocol"], line["message_id"], line["attempt"],
                        line["routing_key"], line["headers"], line["scheduled_at"]}) ==
          R"(["message",1,1,1,"a\n\"b",{"h":"v"},null])");
    CHECK(parse_time(to_text(line["produced_at"])));
}

TEST_CASE("exec: one program gives every kind of answer") {
    Tried exec("exec", child_settings());
    const auto retried = exec.run(say(R"({"outcome":"retry","error":"later"})"));
    CHECK(retried.outcome == TestOutcome::retry);
    CHECK(retried.error == "later");
    CHECK(exec.run(say("\n{\"outcome\":\"terminal\"}\r")).outcome == TestOutcome::terminal);
    CHECK(exec.run(say(R"({"outcome":"delay","delay_ms":2500})")).delay == 2500ms);
    CHECK(exec.run(say(R"({"outcome":"delay"})")).scope == host::Scope::message);
    CHECK(exec.run(say(R"({"outcome":"delay","scope":"tenant"})")).scope == host::Scope::tenant);
    CHECK(exec.run(say(R"({"outcome":"delay","scope":"group"})")).scope == host::Scope::group);
    CHECK(exec.run(order("beat"), 1s).outcome == TestOutcome::ok);

    const std::string ok = "\n{\"outcome\":\"ok\"}";
    exec.run(say(R"({"type":"log","level":"warn","message":"a\nb"})" + ok));
    CHECK(parse_log(exec.log(), "EXEC0002").at(0)["text"] == "a\nb");

    const auto emitted =
        exec.run(say(R"({ "payload" : [1.50, 123456789012345678901234567890, "}"] , "type":"emit",)"
                     R"("stream":"out","key":"k","schema_version":2,"delay":"5s","rank":null})" +
                     ok));
    const Message& message = emitted.emits.at(0).message;
    CHECK(message.payload == R"([1.50, 123456789012345678901234567890, "}"])");
    CHECK(message.fields.schema_version == 2);
    CHECK(message.fields.delay == 5s);
    CHECK(exec.run(say(R"({"t\u0079pe":"emit","stream":"out","p\u0061yload":7})" + ok))
              .emits.at(0)
              .message.payload == "7");

    const auto refused =
        exec.run(say(R"({"type":"emit","stream":"out","payload":1,"kye":"k"})" + ok));
    CHECK(refused.outcome == TestOutcome::retry);
    CHECK_THAT(refused.error, Contains("kye"));

    const auto pids = pids_in(exec.log());
    CHECK(pids.front() == pids.back());
}

TEST_CASE("exec: a program that dies or breaks the protocol costs one attempt, and is restarted") {
    Tried exec("exec", child_settings());
    for (const auto& [message, cause] : std::vector<std::pair<Message, std::string>>{
             {order("exit"), "exited with status 3"},
             {order("kill"), "was killed by SIGKILL"},
             {say(R"({"payload":NaN,"type":"emit","stream":"out"})"), "not a JSON object"},
             {say(R"({"type":"emitt","stream":"out","payload":1})"), "wrote an emit that is not"},
             {say(R"({"outcome":"fine"})"), "nor an outcome"},
             {say(R"({"outcome":"delay","delay_ms":-1})"), "delay_ms"},
             {say(R"({"outcome":"delay","scope":"stream"})"), "scope"},
             {say(R"({"type":"emit","stream":"out"})"), "without its stream or its payload"},
             {say(R"({"outcome":"ok","message_id":999})"), "other than the one"}}) {
        const auto result = exec.run(message);
        CHECK(result.outcome == TestOutcome::retry);
        CHECK_THAT(result.error, Contains(cause));
        CHECK(has_ended(pids_in(exec.log()).back()));
        CHECK(exec.run(order("fine")).outcome == TestOutcome::ok);
    }
    CHECK(parse_log(exec.log(), "EXEC0001").size() == 9);
}

TEST_CASE("exec: a line that is no part of the protocol is logged, and costs nothing") {
    Tried exec("exec", child_settings());
    for (const std::string line :
         {"charging card 7", "42", "[1, 2]", "{'order': 7}", R"({"level":30,"type":7})",
          R"({"type":"message","stream":"jobs","payload":1})"}) {
        INFO(line);
        CHECK(exec.run(say(line + "\r\n" + R"({"outcome":"ok"})")).outcome == TestOutcome::ok);
        CHECK(lines_saying(exec.log(), line).size() == 1);
    }
    CHECK(exec.run(say("{\"outcome\":\"ok\"}\nafterwards")).outcome == TestOutcome::ok);
    CHECK(exec.run(order("fine")).outcome == TestOutcome::ok);
    CHECK(lines_saying(exec.log(), "afterwards").size() == 1);
    CHECK(parse_log(exec.log(), "EXEC0001").empty());

    CHECK_THAT(exec.run(say(R"({"outcom":"ok"})"), 1s).error,
               Contains("lines that are no outcome"));
}

TEST_CASE("exec: an error quotes the end of stderr, but nothing from an earlier message") {
    Tried exec("exec", child_settings());
    CHECK(exec.run(order("mutter", R"("earlier")")).outcome == TestOutcome::ok);
    CHECK_THAT(exec.run(order("raise", R"("")")).error,
               Contains("exited with status 1; its stderr ends: Traceback") &&
                   Catch::Matchers::EndsWith("ValueError: card declined"));
    CHECK(exec.run(order("exit")).error == "the program exited with status 3");

    const auto error_of = [](const std::string& script, Duration timeout = patience) {
        return Tried("exec", {{"command", Array{"sh", "-c", script}}}).run({"1"}, timeout).error;
    };
    CHECK_THAT(
        error_of("echo no such module >&2"),
        Catch::Matchers::EndsWith("before it read the message; its stderr ends: no such module"));
    CHECK_THAT(error_of("echo waiting for a lock >&2; exec sleep 600", 1s),
               Catch::Matchers::EndsWith("was killed; its stderr ends: waiting for a lock"));
}

TEST_CASE("exec: all of stderr is passed on, and a dead letter keeps its end") {
    const TestDatabase database(Engine::sqlite);
    UNDER_BOTH_ISOLATIONS(isolation);
    // At level info, the program's own log line could land anywhere in what it writes to stderr.
    const Deployment weir(
        database, "[log]\nlevel = 'warn'\n" + stream_toml("jobs") +
                      consumer_toml("g", "exec",
                                    isolation + "message.max_retries = 0\nsettings.command = " +
                                        to_json(Array{"python3", child_script()})));
    weir.ok({"apply"});
    std::string noise;  // more than a pipe holds
    for (int i = 0; i < 20'000; ++i) {
        noise += "€€ " + std::to_string(i) + '\n';
    }
    weir.ok({"produce", "jobs", "--key", "raise", "--file", "-"}, {.input = to_json(noise)});
    CHECK(weir.ok({"--drain"}).err.find(noise) != std::string::npos);
    CHECK_THAT(to_text(weir.json({"dead", "list", "jobs", "g"}).get<Array>().at(0)["last_error"]),
               Contains("its stderr ends: ...") && Contains("€€ 19999") &&
                   Catch::Matchers::EndsWith("ValueError: card declined"));
}

TEST_CASE("exec: a second answer is not taken for the next message's") {
    Tried exec("exec", child_settings());
    CHECK(exec.run(say("{\"outcome\":\"ok\"}\n{\"outcome\":\"ok\"}")).outcome == TestOutcome::ok);
    CHECK(exec.run(say(R"({"outcome":"terminal"})")).outcome == TestOutcome::terminal);
}

TEST_CASE("exec: nor is a second answer whose line ends only once the next message is sent") {
    const std::string script = R"(while read -r line; do case $line in
        *first*) printf '{"outcome":"ok"}\n{"outcome":"ok"}';;
        *) printf '\n{"outcome":"terminal"}\n';; esac; done)";
    Tried exec("exec", {{"command", Array{"sh", "-c", script}}});
    CHECK(exec.run(order("first")).outcome == TestOutcome::ok);
    CHECK(exec.run(order("second")).outcome == TestOutcome::terminal);
}

TEST_CASE("exec: a program that never stops writing between messages is killed at the timeout") {
    const std::string script = R"(read -r line; exec awk 'BEGIN {
        print "{\"outcome\":\"ok\"}"; while (1) print "" }')";
    Tried exec("exec", {{"command", Array{"sh", "-c", script}}});
    CHECK(exec.run(order("first")).outcome == TestOutcome::ok);
    exec.run(order("second"), 200ms);
    CHECK(parse_log(exec.log(), "EXEC0001").size() == 1);
}

TEST_CASE("exec: a program that exits between messages costs nothing") {
    Tried exec("exec", child_settings());
    for (int i = 0; i < 3; ++i) {
        CHECK(exec.run(order("last")).outcome == TestOutcome::ok);
    }
}

TEST_CASE("exec: a program that can't start, or never reads, is reported") {
    CHECK_THROWS_WITH(Tried("exec", {{"command", Array{"no-such-program"}}}).run({"{}"}),
                      Contains("could not run no-such-program") && Contains("No such file"));
    const std::string large = '"' + std::string(limits::mib, 'x') + '"';
    CHECK_THAT(Tried("exec", {{"command", Array{"true"}}}).run({large}).error,
               Contains("exited with status 0 before it read the message"));
}

TEST_CASE("exec: a hung program is killed with all that it started, and costs one attempt") {
    const TestDatabase database(Engine::sqlite);
    UNDER_BOTH_ISOLATIONS(isolation);
    const Deployment weir(
        database, stream_toml("jobs") + consumer_toml("g", "exec",
                                                      isolation + "timeout_grace = '30s'\n" +
                                                          "settings.command = ['python3', '" +
                                                          child_script() + "']"));
    weir.ok({"apply"});
    weir.ok({"produce", "jobs", "1"});
    weir.ok({"produce", "jobs", "2", "--key", "hang", "--timeout", "1s", "--max-retries", "0"});
    weir.ok({"produce", "jobs", "3"});
    const std::string log = weir.ok({"--drain"}).err;
    CHECK_THAT(log, Contains("success_count=2") && Contains("dead_count=1") &&
                        Contains("abandoned_count=0"));
    CHECK(pids_in(log).size() == 4);
    for (const std::int64_t pid : pids_in(log)) {
        CHECK(eventually([&] { return has_ended(pid); }));
    }
}

TEST_CASE("exec: a program that doesn't read its stdin still dies with the runner") {
    const TestDatabase database(Engine::sqlite);
    UNDER_BOTH_ISOLATIONS(isolation);
    const Deployment weir(
        database,
        stream_toml("jobs") + consumer_toml("g", "exec",
                                            isolation + "settings.command = ['sh', '-c', "
                                                        "'echo child $$ >&2; exec sleep 600']"));
    Process runner = weir.start();
    const std::int64_t child = std::stoll(runner.wait_for_line("child ").substr(6));
    runner.stop(SIGKILL);
    CHECK(eventually([&] { return has_ended(child); }));
}

TEST_CASE("exec: only a success has a result, and one that is refused makes it a retry") {
    Tried exec("exec", child_settings());
    CHECK(exec.run(say(R"({"result": {"n": 1.50}, "outcome":"ok"})")).job.result ==
          R"({"n": 1.50})");
    CHECK(exec.run(say(R"({"outcome":"ok","result":null})")).job.result.empty());
    CHECK(exec.run(say(R"({"outcome":"retry","result":1})")).job.result.empty());
    const auto large = exec.run(say(
        to_json(Object{{"outcome", "ok"}, {"result", std::string(limits::step_bytes_max, 'x')}})));
    CHECK(large.outcome == TestOutcome::retry);
    CHECK_THAT(large.error, Contains("the result was refused: a result has 1048578 bytes"));
}

}  // namespace
}  // namespace weir::test
