#include "graphile.hpp"

#include "support/eventually.hpp"
#include "support/paths.hpp"
#include "usage.hpp"

namespace weir::bench {

Graphile::Graphile() {
    test::Process migration = node("migrate");
    run_to_end(migration);
}

void Graphile::produce() {
    link_.run("SELECT id FROM graphile_worker.add_job('tally', $1::text::json)", {payload()});
}

void Graphile::fill(std::size_t count) {
    for (std::size_t done = 0; done < count; done += range_size) {
        link_.run(R"(SELECT count(*) FROM graphile_worker.add_jobs(array_fill(
                         ROW('tally', $1::text::json, NULL, NULL, NULL, NULL, NULL, NULL)
                             ::graphile_worker.job_spec, ARRAY[$2::integer])))",
                  {payload(), binary<4>(range_size)});
    }
    link_.run("ANALYZE");
    settle(database_);
}

double Graphile::drain(std::size_t count) {
    test::Process worker = node("work");
    worker.wait_for_line("loaded");
    const Instant start = steady_now();
    // Asking the table any sooner would slow the worker down.
    worker.write(std::to_string(count) + "\n");
    worker.wait_for_line("all handled");
    await_empty();
    const double seconds = to_seconds(steady_now() - start);
    finish(worker, count);
    return static_cast<double>(count) / seconds;
}

test::Process Graphile::start() const {
    test::Process worker = node("work");
    worker.write("0\n");
    worker.wait_for_line("listening");
    return worker;
}

std::vector<Handled> Graphile::finish(test::Process& worker, std::size_t count) {
    await_empty();
    worker.close_input();
    run_to_end(worker);
    return read_tally(folder_.file("tally.txt"), count);
}

test::Process Graphile::node(const std::string& command) const {
    return test::Process({"node", test::source_path("tests/bench/graphile/peer.mjs"), command,
                          database_.url(), folder_.file("tally.txt")},
                         {.keep_input_open = true});
}

void Graphile::await_empty() {
    require(test::eventually([&] {
                return first_number(link_.run(
                           "SELECT coalesce(max(id), 0) FROM graphile_worker._private_jobs")) == 0;
            }),
            "graphile-worker did not catch up");
}

}  // namespace weir::bench
