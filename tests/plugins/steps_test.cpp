// Results, steps, children and cancelling, in plugins. tests/handlers/flow.cpp has the flows.
#include <csignal>

#include <weir/client.hpp>

#include "plugins/handlers.hpp"
#include "support/drills.hpp"
#include "support/results.hpp"

namespace weir::test {
namespace {

using Catch::Contains;

// The group `g` of the streams `jobs` and `parts` runs `handler`.
class FlowSite {
  public:
    FlowSite(const TestDatabase& database, const std::string& more,
             const std::string& handler = "flow")
        : weir(database, toml(more + "\nsettings.gate = 'gate'\n", test_handler(handler))),
          client(database.config()) {
        weir.ok({"apply"});
    }

    MessageId start(const std::string& flow, const std::string& payload = "{}") const {
        return client.stream("jobs").produce(payload, {.key = flow}).message_id;
    }

    [[nodiscard]] GroupHistory now(MessageId id) const {
        return client.stream("jobs").message({}, id).groups.at(0);
    }

    [[nodiscard]] GroupHistory finished(MessageId id) const {
        return client.stream("jobs").wait({}, id, "g", patience).groups.at(0);
    }

    const Deployment weir;
    const Client client;

  private:
    static std::string toml(const std::string& more, const std::string& handler) {
        return stream_toml("jobs") + stream_toml("parts") + stream_toml("out") +
               consumer_toml("g", handler, more) +
               "[[consumer]]\nstream = 'parts'\ngroup = 'g'\nhandler = '" + handler + "'\n" + more;
    }
};

// A field of each line that a step's function logged.
Texts logged_by_steps(const std::string& log, const std::string& field = "name") {
    Texts values;
    for (const LogLine& line : lines_saying(log, "step")) {
        values.push_back(line[field]);
    }
    return values;
}

Texts stored_step_names(const GroupHistory& history) {
    Texts names;
    for (const StoredStep& step : history.job.steps) {
        names.push_back(step.name);
    }
    return names;
}

TEST_CASE("a flow runs each step once, through a sleep, a child and a signal") {
    ON_EACH_BACKEND_AND_ISOLATION(database, isolation);
    const FlowSite site(database, isolation);
    const MessageId id = site.start("order", "7");
    const MessageId patient = site.start("patient");
    const MessageId bereaved = site.start("join", R"("bad")");
    Process runner = site.weir.start();

    REQUIRE(eventually([&] { return site.now(id).job.waiting_for == Texts{"approved"}; }));
    CHECK(site.now(id).state == "waiting");
    CHECK(site.now(id).job.progress == R"("waiting")");
    site.client.stream("jobs").signal({}, id, "approved", R"({"by":"ann"})");
    const GroupHistory done = site.finished(id);
    CHECK(done.state == "done");
    CHECK(done.job.result == R"([1.50,{"by":"ann"}])");
    CHECK(stored_step_names(done) == Texts{"approved", "child:part", "sleep:nap", "spawn:part",
                                           "step:charge", "step:charge#2"});

    CHECK(site.finished(patient).job.result == R"("gave up")");
    const GroupHistory dead = site.finished(bereaved);
    CHECK(dead.state == "dead");
    CHECK(dead.exception.value().last_error == "the child part ended as dead: a bad part");

    REQUIRE(eventually([&] { return !site.client.stream("out").messages({}, {}).empty(); }));
    CHECK(logged_by_steps(runner.stop().err, "idempotency_key") ==
          Texts{site.client.stream("jobs").get({}).uuid + ":g:1:step:charge"});
    const auto emitted = site.client.stream("out").messages({}, {});
    REQUIRE(emitted.size() == 1);
    CHECK(emitted[0].payload == "7");
    CHECK(emitted[0].fields.key == "k");
    CHECK(emitted[0].fields.headers == Headers{{"h", "v"}});
}

TEST_CASE("a flow maps over thousands of children, with one worker") {
    ON_EACH_BACKEND_AND_ISOLATION(database, isolation);
    const FlowSite site(database, isolation);
    const MessageId id = site.start("map", "2001");
    site.weir.ok({"--drain"});
    CHECK(site.now(id).job.result == "2001");
    CHECK(site.client.stream("parts").messages({}, {.limit = 3000}).size() == 2001);
}

TEST_CASE("the flows of one batch each have their own numbering, and suspend apart") {
    ON_EACH_BACKEND_AND_ISOLATION(database, isolation);
    const FlowSite site(database, isolation, "flow_batch");
    for (int n = 1; n <= 20; ++n) {
        site.start(n % 4 == 0 ? "plain" : "join", std::to_string(n));
    }
    site.weir.ok({"--drain"});
    for (MessageId id = 1; id <= 20; ++id) {
        const GroupHistory done = site.now(id);
        CHECK(done.job.result == std::to_string(id));
        CHECK(stored_step_names(done) ==
              (id % 4 == 0 ? Texts{} : Texts{"child:part", "spawn:part"}));
    }
}

TEST_CASE("after a runner is killed, only the steps that it had not stored run") {
    ON_EACH_BACKEND_AND_ISOLATION(database, isolation);
    const FlowSite site(database, isolation + "parallelism = 2\n" + short_lease);
    const MessageId between = site.start("between");
    Process killed = site.weir.start();
    killed.wait_for_line("at the gate");
    const MessageId within = site.start("gated");
    REQUIRE(eventually([&] { return lines_saying(killed.err(), "at the gate").size() == 2; }));
    const std::string before = killed.stop(SIGKILL).err;
    CHECK(logged_by_steps(before) == Texts{"first", "first", "second"});

    site.weir.folder().write("gate", "");
    const std::string after = site.weir.ok({"--drain"}).err;
    CHECK_THAT(logged_by_steps(after), Catch::UnorderedEquals(Texts{"second", "second", "third"}));
    // The step that was cut short is offered the same key again.
    CHECK_THAT(logged_by_steps(after, "idempotency_key"),
               Catch::Matchers::VectorContains(logged_by_steps(before, "idempotency_key").back()));
    CHECK(site.now(between).state == "done");
    CHECK(site.now(within).state == "done");
}

TEST_CASE("a worker process that dies between steps repeats none") {
    ON_BOTH_BACKENDS(database);
    const FlowSite site(database, "isolation = 'process'\nmessage.base_delay = '1ms'");
    const MessageId id = site.start("crash");
    CHECK(logged_by_steps(site.weir.ok({"--drain"}).err) == Texts{"first", "second"});
    CHECK(site.now(id).state == "done");
}

TEST_CASE("a flow that is cancelled as it runs is told, and starts no further step") {
    ON_EACH_BACKEND_AND_ISOLATION(database, isolation);
    const FlowSite site(database, isolation);
    const MessageId id = site.start("between");
    Process runner = site.weir.start();
    runner.wait_for_line("at the gate");
    CHECK(site.client.stream("jobs").cancel({}, id).at(0).status == CancelStatus::stopping);
    CHECK(site.finished(id).state == "cancelled");
    CHECK(logged_by_steps(runner.stop().err) == Texts{"first"});
}

TEST_CASE("a runner that is stopping lets a flow end its step, and leaves the rest uncharged") {
    ON_EACH_BACKEND_AND_ISOLATION(database, isolation);
    const FlowSite site(database, isolation + "message.max_retries = 0");
    const MessageId id = site.start("gated");
    Process runner = site.weir.start();
    runner.wait_for_line("at the gate");
    runner.signal(SIGTERM);
    // The consumer of `parts` is idle, and is told to stop along with this one.
    runner.wait_for_code("SQL0041");
    site.weir.folder().write("gate", "");
    CHECK(logged_by_steps(runner.wait().err) == Texts{"first", "second"});
    CHECK(logged_by_steps(site.weir.ok({"--drain"}).err) == Texts{"third"});
    CHECK(site.now(id).state == "done");
}

TEST_CASE("exec: a result is stored, and a cancel kills the program") {
    ON_EACH_BACKEND_AND_ISOLATION(database, isolation);
    const Array command{"python3", source_path("tests/plugins/exec_child.py")};
    const Deployment weir(
        database, stream_toml("jobs") +
                      consumer_toml("g", "exec",
                                    isolation + "message.timeout = '1h'\nsettings.command = " +
                                        to_json(command)));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    const MessageId hung = jobs.produce("{}", {.key = "hang"}).message_id;
    Process runner = weir.start();
    std::vector<LogLine> pids;
    REQUIRE(eventually([&] {
        pids = runner.log();
        std::erase_if(pids, [](const LogLine& line) { return !line["msg"].starts_with("pid "); });
        return pids.size() == 2;
    }));
    jobs.cancel({}, hung);
    CHECK(jobs.wait({}, hung, "g", patience).groups.at(0).state == "cancelled");
    CHECK(eventually([&] { return has_ended(std::stoll(pids[1]["msg"].substr(4))); }));

    const MessageId next =
        jobs.produce(to_json(R"({"outcome":"ok","result":[1.50]})"), {.key = "say"}).message_id;
    CHECK(jobs.wait({}, next, "g", patience).groups.at(0).job.result == "[1.50]");
    CHECK(parse_log(runner.stop().err, "EXEC0001").empty());
}

TEST_CASE("plugin test runs a flow to its end, with the signals and results that it is given") {
    const auto tried = [](const std::string& flow, const std::string& payload, Arguments flags) {
        flags.insert(flags.begin(),
                     {build_path("bin/runner"), "plugin", "test", test_handler("flow"), "--file",
                      "-", "--envelope", "--output", "json"});
        return run(flags, {.env = {{"WEIR_CONFIG", std::nullopt}},
                           .input = to_json(Object{{"key", flow}, {"payload", RawJson{payload}}})});
    };
    const auto row = [](const Finished& finished) {
        INFO(finished.err);
        REQUIRE(finished.status == 0);
        return parse_json(finished.out).get<Array>().at(0);
    };
    const Value done = row(
        tried("order", "7", {"--child", "part=3", "--signal", "approved=true", "--expect", "ok"}));
    CHECK(to_json(done["job"]["result"]) == "[3,true]");
    CHECK(done["job"]["runs"] == 4);
    CHECK(to_text(done["job"]["skipped"]) == "30ms");
    CHECK(to_json(done["emits"].get<Array>().at(1)["reply"]) ==
          R"({"group":"g","step":"child:part"})");

    CHECK(to_json(row(tried("order", "7", {"--expect", "wait"}))["job"]["waiting_for"]) ==
          R"(["child:part"])");
    CHECK(row(tried("map", "3", {"--child", "part=0", "--child", "part#3=2"}))["job"]["result"] ==
          2);
    CHECK(row(tried("join", "1", {"--step", R"(child:part={"state":"skipped"})"}))["error"] ==
          "the child part ended as skipped");
    CHECK(to_json(row(tried("order", "7",
                            {"--cancel-after", "step:charge", "--expect",
                             "cancelled"}))["job"]["steps"]) == R"({"step:charge":1})");
    CHECK(row(tried("plain", "null", {}))["job"].is_null());
    CHECK_THAT(tried("order", "7", {"--signal", "approved=yes"}).err,
               Contains("--signal takes a name and a JSON value"));
}

}  // namespace
}  // namespace weir::test
