// This build beside release 1, which `make release-1` builds. A client works with only one of the
// two, so each is filled by its own `runner produce`, and probed by SQL.
#include <fmt/core.h>

#include "cases.hpp"
#include "link.hpp"
#include "peers.hpp"
#include "probe.hpp"
#include "support/paths.hpp"
#include "usage.hpp"
#include "worker_program.hpp"

namespace weir::bench {
namespace {

constexpr const char* release_1 = "release 1";

enum class Release : bool { first, current };

// One release on a database of its own.
class Installed {
  public:
    Installed(Release release, Engine engine, const Setup& setup = {})
        : release_(release), database_(durable_database(engine)), weir_(database_, to_toml(setup)) {
        test::Process applying = start({"apply"});
        run_to_end(applying);
    }

    [[nodiscard]] test::Process start(test::Arguments arguments) const {
        const char* runner =
            release_ == Release::first ? "release-1/build/bin/runner" : "bin/runner";
        arguments.insert(arguments.begin(),
                         {test::build_path(runner), "--config", weir_.config_file()});
        return test::Process(arguments, {.folder = weir_.folder().path()});
    }

    // Produces the envelopes in `file`.
    void fill(const std::string& file) const {
        test::Process producing = start({"produce", "jobs", "--envelope", "--file", file});
        run_to_end(producing);
        settle(database_);
    }

    // Waits until `runner` has recorded every message, and returns when that was. It is stopped.
    Instant finish(test::Process& runner) const {
        const test::SqlSession session = database_.session();
        require(test::eventually(
                    [&] { return session.number("SELECT backlog FROM weir.groups") == 0; }),
                "the runner did not catch up");
        const Instant caught_up = steady_now();
        runner.signal(SIGTERM);
        run_to_end(runner);
        return caught_up;
    }

    // The rate at which it drains the envelopes in `file`.
    [[nodiscard]] double drain(const std::string& file, std::size_t count) const {
        fill(file);
        const double seconds = seconds_of([&] {
            test::Process runner = start({"--drain"});
            run_to_end(runner);
        });
        std::ignore = handled(count);
        return static_cast<double>(count) / seconds;
    }

    [[nodiscard]] std::vector<Handled> handled(std::size_t count) const {
        return read_tally(weir_.folder().file(tally_name), count);
    }

    // The call that its client makes for one message, which is $1.
    [[nodiscard]] std::string append_sql() const {
        if (release_ == Release::first) {
            return "CALL weir.append(1, $2, false, 0, ARRAY[$1::text], NULL, NULL, NULL)";
        }
        return "CALL " + test::routine_name("append") +
               "(1, $2, false, 0, ARRAY[$1::text], NULL, NULL, NULL, NULL, NULL)";
    }

    [[nodiscard]] const test::TestDatabase& database() const { return database_; }

  private:
    Release release_;
    test::TestDatabase database_;
    test::Deployment weir_;
};

// With `keys`, the messages take that many keys in turn.
std::string write_envelopes(const test::TempFolder& folder, std::size_t count,
                            std::size_t keys = 0) {
    std::string lines;
    for (std::size_t i = 0; i < count; ++i) {
        lines += fmt::format("{{\"payload\":{}{}}}\n", payload(),
                             keys > 0 ? fmt::format(",\"key\":\"key-{}\"", i % keys) : "");
    }
    return folder.write("messages.jsonl", lines);
}

void compare_drains(Report& report, Engine engine, const char* what, const Setup& setup,
                    std::size_t count, std::size_t keys = 0) {
    const test::TempFolder folder;
    const std::string file = write_envelopes(folder, count, keys);
    Figure figure{on(engine, what), "/s", release_1, at_least(0.9)};
    for (int round = 0; round < more_rounds; ++round) {
        figure.theirs.push_back(Installed(Release::first, engine, setup).drain(file, count));
        figure.ours.push_back(Installed(Release::current, engine, setup).drain(file, count));
    }
    report.add(figure);
}

// A runner, and a connection that appends to its stream.
struct Probed {
    explicit Probed(Release release) : installed(release, Engine::postgres) {
        runner.wait_for_line("consumer started");
    }

    void finish(Samples& medians, Samples& tails) {
        installed.finish(runner);
        probe.add_quantiles(installed.handled(probe.sent.size()), medians, tails);
    }

    const Installed installed;
    test::Process runner = installed.start({});
    Link link{installed.database().url()};
    Probe probe{
        [this] { link.run(installed.append_sql(), {payload(), binary<8>(probe.sent.size())}); }};
};

}  // namespace

double release_1_exec_rate(std::size_t count) {
    const test::TempFolder folder;
    const Installed installed(Release::first, Engine::postgres, {.exec = true});
    installed.fill(write_envelopes(folder, count));
    test::Process runner = installed.start({});
    const Instant end = installed.finish(runner);
    return rate_until(end, installed.handled(count), count);
}

void release_1_drains(Report& report, Engine engine) {
    compare_drains(report, engine, "drain", {}, scaled(1'000'000));
    compare_drains(report, engine, "ordered drain over 1,000 keys",
                   {.consumer = "message.concurrency = 'ordered'"}, scaled(1'000'000), 1000);
    compare_drains(report, engine, "drain in which each message fails once",
                   {.tally = ", fail_first = true"}, scaled(300'000));
}

void release_1_latency(Report& report) {
    Figure median{on(Engine::postgres, "append to handler, p50"), "ms", release_1, below(1.1)};
    Figure tail{on(Engine::postgres, "append to handler, p99"), "ms", release_1};
    for (int round = 0; round < more_rounds; ++round) {
        Probed theirs(Release::first);
        Probed ours(Release::current);
        settle(ours.installed.database());
        while (!ours.probe.done()) {
            theirs.probe.take_turn();
            ours.probe.take_turn();
        }
        theirs.finish(median.theirs, tail.theirs);
        ours.finish(median.ours, tail.ours);
    }
    report.add(median);
    report.add(tail);
}

void release_1_produce(Report& report) {
    const auto rate = [](Release release, bool by_outbox) {
        const Installed installed(release, Engine::postgres);
        const std::string append = installed.append_sql();
        Link link(installed.database().url());
        std::uint64_t token = 0;
        settle(installed.database());
        return rate_of(1, scaled(Duration(3s)), [&](std::size_t /*thread*/) {
            by_outbox ? link.run("SELECT weir.produce('jobs', $1)", {payload()})
                      : link.run(append, {payload(), binary<8>(++token)});
        });
    };
    for (const bool by_outbox : {false, true}) {
        Figure figure{on(Engine::postgres, by_outbox ? "`weir.produce`, from one connection"
                                                     : "single appends, from one connection"),
                      "/s", release_1, at_least(0.9)};
        for (int round = 0; round < more_rounds; ++round) {
            figure.theirs.push_back(rate(Release::first, by_outbox));
            figure.ours.push_back(rate(Release::current, by_outbox));
        }
        report.add(figure);
    }
}

}  // namespace weir::bench
