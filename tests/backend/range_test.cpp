// Claiming and recording ranges, and moving a group.
#include <mutex>

#include "backend/fixture.hpp"

namespace weir::test {

TEST_CASE_METHOD(Fixture, "ranges follow one another up to the head") {
    CHECK_FALSE(try_claim());
    CHECK_FALSE(activity().ranges);
    fill(5);
    CHECK(activity().ranges);
    const Time before = database.now(context);
    const RangeLease first = claim(3);
    CHECK(first.ids == IdRange{0, 3});
    CHECK(first.all_pending() == Ids{1, 2, 3});
    CHECK(first.reclaims == 0);
    CHECK_FALSE(first.reclaimed);
    CHECK(first.now >= before);
    const RangeLease second = claim(3);
    CHECK(second.ids == IdRange{3, 5});
    CHECK_FALSE(try_claim());
    CHECK_FALSE(activity().ranges);

    settle(second);
    CHECK(status().committed == 0);
    settle(first);
    CHECK(status().committed == 5);
    CHECK(exceptions().empty());
}

TEST_CASE_METHOD(Fixture, "a claim that leaves something to claim never says it is at the head") {
    fill(5);
    CHECK_FALSE(claim(2, no_time).at_head);
    tick();
    const RangeLease reclaimed = claim();
    CHECK_FALSE(reclaimed.at_head);
    settle(reclaimed, {.returned = {1, 2}});
    CHECK_FALSE(claim().at_head);
    CHECK((claim().at_head || std::string_view(descriptor.name) != "postgres"));
}

TEST_CASE_METHOD(Fixture, "a claim ends with the large message that reaches the cap on bytes") {
    const std::string large = '"' + std::string(limits::range_bytes_max / 2, 'x') + '"';
    append({{.payload = "1"}, {.payload = large}, {.payload = large}, {.payload = "1"}});
    const RangeLease lease = claim();
    CHECK(lease.ids == IdRange{0, 3});
    CHECK_FALSE(lease.at_head);
    settle(lease, {.unfinished = {{.id = 2}, {.id = 3}}});
    tick();
    leave_as({{.id = 4}});
    CHECK(claim_exceptions().ids() == Ids{2, 3});
}

TEST_CASE_METHOD(Fixture, "large messages from the outbox count toward the cap on bytes") {
    const std::string large = '"' + std::string(limits::range_bytes_max / 2, 'x') + '"';
    emit({{stream, {.payload = large}}, {stream, {.payload = large}}, {stream, {.payload = "1"}}});
    while (log.move_outbox(context, 10).more) {
    }
    CHECK(claim().ids == IdRange{0, 2});
}

TEST_CASE_METHOD(Fixture, "claiming again with the same token gives the same lease") {
    fill(4);
    claim(2, no_time);
    const Claim request{group, new_token(), 2, long_lease};
    for (int i = 0; i < 2; ++i) {
        const ClaimedRange range = claims.claim_range(context, request).value();
        CHECK(range.ids == IdRange{0, 2});
        CHECK(range.reclaims == 1);
        CHECK(range.reclaimed);
    }
    CHECK(status().claimed == 2);
}

TEST_CASE_METHOD(Fixture, "a claim under a config that has since changed takes nothing") {
    fill(2);
    settle(claim(1), {.unfinished = {{.id = 1}}});
    const std::string before = groups.find(context, group).value().config_stamp;
    if (GENERATE(true, false)) {
        groups.declare(context, stream, {.name = "workers", .config = {.filter = {{"a"}}}});
    } else {
        streams.declare(context, {.name = "jobs", .delivery_log_mode = DeliveryLogMode::off});
    }
    Claim request{group, new_token(), 10, long_lease, {}, before};
    CHECK_FAILS(claims.claim_range(context, request), codes::config_changed);
    CHECK_FAILS(claims.claim_exceptions(context, {request}), codes::config_changed);

    const std::string after = groups.find(context, group).value().config_stamp;
    request.config_stamp = after;
    CHECK(claims.claim_range(context, request).value().ids == IdRange{1, 2});
    CHECK(claims.claim_exceptions(context, {request}).rows.size() == 1);
}

TEST_CASE_METHOD(Fixture, "racing claimers never share a message") {
    fill(300);
    std::mutex mutex;
    Ids claimed;
    at_once(4, [&](int) {
        const auto own = open();
        while (const auto range =
                   own->claims().claim_range(context, {group, new_token(), 7, long_lease})) {
            const std::lock_guard lock(mutex);
            std::ranges::copy(RangeLease{*range}.all_pending(), std::back_inserter(claimed));
        }
    });
    std::ranges::sort(claimed);
    CHECK(claimed == retained());
}

TEST_CASE_METHOD(Fixture,
                 "an expired range is taken first and whole, and its old owner is fenced") {
    fill(6);
    RangeLease old = claim(4, no_time);
    CHECK(activity().ranges);
    const RangeLease taken = claim(1);
    CHECK(taken.ids == IdRange{0, 4});
    CHECK(taken.reclaims == 1);
    CHECK(taken.reclaimed);

    CHECK(record(old, {.kept = {4},
                       .unfinished = {{.id = 1}},
                       .deliveries = {{.id = 2}},
                       .emits = {{stream, {.payload = "1"}}},
                       .extend = 1h}) == Recorded::fenced);
    CHECK_FALSE(claims.reserve_keys(context, group, old.token, {}));
    CHECK(status().committed == 0);
    CHECK(exceptions().empty());
    CHECK(repair.deliveries(context, stream, 2).empty());
    CHECK(log.outbox(context).depth == 0);
    settle(taken);
}

TEST_CASE_METHOD(Fixture, "an expired lease that nobody took can be recorded and renewed") {
    fill(2);
    RangeLease lease = claim(2, no_time);
    REQUIRE(record(lease, {.kept = {1, 2}}) == Recorded::applied);
    CHECK(activity().ranges);
    REQUIRE(record(lease, {.kept = {1, 2}, .extend = 1h}) == Recorded::applied);
    CHECK_FALSE(try_claim());
    REQUIRE(record(lease, {.kept = {2}}) == Recorded::applied);
    CHECK_FALSE(try_claim());
}

TEST_CASE_METHOD(Fixture, "a record that is sent twice is applied once") {
    fill(3);
    RangeLease lease = claim();
    const std::array deliveries{Delivery{.id = 1}};
    const std::array emits{Emit{stream, {.payload = "1"}}};
    const Results results{group, lease.token, new_token(), 1h, {}, deliveries, emits};
    const Ids kept{2, 3};
    CHECK(claims.record_range(context, results, {kept}) == Recorded::applied);
    CHECK(claims.record_range(context, results, {kept}) == Recorded::applied);
    CHECK(record(lease) == Recorded::fenced);

    const Results last{group, results.next_token, new_token(), {}, {}, {}, emits};
    CHECK(claims.record_range(context, last, {}) == Recorded::applied);
    CHECK(claims.record_range(context, last, {}) == Recorded::fenced);
    CHECK(repair.deliveries(context, stream, 1).size() == 1);
    CHECK(log.outbox(context).depth == 2);
}

TEST_CASE_METHOD(Fixture, "a renewal saves progress, so only pending messages are taken over") {
    fill(8);
    settle(claim(), {.kept = {3, 5, 6}, .extend = no_time});
    CHECK(status().committed == 2);
    tick();
    const RangeLease taken = claim();
    CHECK(taken.ids == IdRange{2, 8});
    CHECK(taken.all_pending() == Ids{3, 5, 6});
}

TEST_CASE_METHOD(Fixture, "what is handed back is claimed at once, in parts, with no charge") {
    fill(12);
    RangeLease lease = claim(10);
    REQUIRE(record(lease, {.kept = {2, 3}, .returned = {5, 7, 8, 10}}) == Recorded::applied);
    CHECK(status().open_leases == 1);

    const RangeLease first = claim(2);
    CHECK(first.ids.low == 4);
    CHECK(first.all_pending() == Ids{5, 7});
    CHECK(first.reclaims == 0);
    CHECK_FALSE(first.reclaimed);
    CHECK(claim().all_pending() == Ids{8, 10});
    CHECK(claim().ids == IdRange{10, 12});

    REQUIRE(record(lease, {.kept = {2, 3}, .extend = no_time}) == Recorded::applied);
    tick();
    CHECK(claim().ids == IdRange{1, 4});
}

TEST_CASE_METHOD(Fixture, "the reclaim count falls only with progress at the range's start") {
    fill(4);
    claim(4, no_time);
    claim(4, no_time);
    RangeLease lease = claim();
    REQUIRE(lease.reclaims == 2);
    const auto counts_after = [&](Record what) {
        what.extend = no_time;
        settle(lease, what);
        tick();
        std::vector<std::int32_t> counts;
        while (const auto next = try_claim()) {
            counts.push_back(next->reclaims - (next->reclaimed ? 1 : 0));
        }
        return counts;
    };
    SECTION("a later message finishes") { CHECK(counts_after({.kept = {1, 3}}) == std::vector{2}); }
    SECTION("the first finishes") { CHECK(counts_after({.kept = {2, 3}}) == std::vector{0}); }
    SECTION("part is handed back") {
        CHECK(counts_after({.kept = {1}, .returned = {3, 4}}) == std::vector{2, 2});
    }
    SECTION("part is handed back after progress") {
        CHECK(counts_after({.kept = {2}, .returned = {3, 4}}) == std::vector{0, 0});
    }
    SECTION("all is handed back") { CHECK(counts_after({.returned = {1, 4}}) == std::vector{2}); }
    SECTION("the rest is handed back") { CHECK(counts_after({.returned = {2}}) == std::vector{0}); }
}

TEST_CASE_METHOD(Fixture, "a paused group gives nothing, but takes results") {
    fill(4);
    settle(claim(1), {.unfinished = {{.id = 1}}});
    const RangeLease held = claim(1);
    claim(1, no_time);
    groups.set_paused(context, group, true);
    CHECK_FALSE(try_claim());
    CHECK(claim_exceptions().rows.empty());
    CHECK(claims.poll(context, std::array{group}).empty());
    CHECK(drained());
    settle(held);

    groups.set_paused(context, group, false);
    CHECK(activity().ranges);
    CHECK(activity().exceptions);
}

TEST_CASE_METHOD(Fixture, "a poll names just the groups asked about that have work") {
    const GroupId idle = add_group("idle", add_stream({.name = "empty"}));
    const GroupId busy = add_group("busy");
    fill(1);
    const auto active = claims.poll(context, std::array{idle, busy});
    REQUIRE(active.size() == 1);
    CHECK(active[0].group == busy);
    CHECK_FALSE(active[0].exceptions);
    CHECK(claims.poll(context, {}).empty());
}

TEST_CASE_METHOD(Fixture, "a group is drained when nothing is left to wait for") {
    CHECK(drained());
    emit({{stream, {.payload = "1", .key = "k"}}, {stream, {.payload = "2", .key = "k"}}});
    CHECK_FALSE(drained());
    log.move_outbox(context, 10);
    CHECK_FALSE(drained());
    const RangeLease lease = claim();
    CHECK_FALSE(drained());
    settle(lease, {.unfinished = {{.id = 1, .key = "k"}}});
    CHECK_FALSE(drained());
    const ExceptionLease running = claim_exceptions();
    CHECK_FALSE(drained());

    SECTION("a retry is waited for") {
        settle(running, {.unfinished = {{.id = 1, .attempts = 1, .key = "k", .delay = 1h}}});
        CHECK_FALSE(drained());
    }
    SECTION("a dead letter is not") {
        settle(running, {.unfinished = {{.id = 1, .state = dead, .attempts = 1, .key = "k"}}});
        CHECK(drained());
    }
    SECTION("nor a future deliver_at, with its queue") {
        settle(running,
               {.unfinished = {{.id = 1, .concurrency = ordered, .key = "k", .delay = 1h}}});
        fill_keys({"k"});
        leave_as({{.id = 3, .state = deferred, .concurrency = ordered, .key = "k"}});
        CHECK(drained());
    }
}

TEST_CASE_METHOD(Fixture, "a rewind voids leases, and replays from the chosen id") {
    fill(10);
    settle(claim(4), {.unfinished = {{.id = 1}, {2, dead}, {3, dead}, {.id = 4, .delay = 1h}}});
    ExceptionLease running = claim_exceptions();
    RangeLease lease = claim(4);

    const Rewound plan = repair.rewind(context, group, 3, true);
    CHECK(std::tie(plan.next_id, plan.replayed, plan.skipped) == std::tuple(3, 2, 0));
    CHECK(status().claimed == 8);
    CHECK(repair.rewind(context, group, 3, false).replayed == 2);
    CHECK(record(lease) == Recorded::fenced);
    CHECK(record(running, {.finished = {1}}) == Recorded::fenced);
    CHECK(states() == Texts{"1 ready", "2 dead"});
    CHECK(status().open_leases == 0);
    CHECK(claim().ids == IdRange{2, 10});
    CHECK(claim_exceptions().ids() == Ids{1});
}

TEST_CASE_METHOD(Fixture, "a rewind into a range hands back what is pending below it") {
    fill(10);
    RangeLease lease = claim(8);
    REQUIRE(record(lease, {.kept = {2, 4, 7}}) == Recorded::applied);
    const Rewound done = repair.rewind(context, group, 6, false);
    CHECK(std::tie(done.replayed, done.skipped) == std::tuple(0, 0));
    CHECK(record(lease) == Recorded::fenced);
    const RangeLease below = claim();
    CHECK(below.all_pending() == Ids{2, 4});
    CHECK_FALSE(below.reclaimed);
    CHECK(claim().ids == IdRange{5, 10});
}

TEST_CASE_METHOD(Fixture, "skipping forward drops what it passes, but for the dead") {
    fill(10);
    settle(claim(2), {.unfinished = {{.id = 1, .delay = 1h}}});
    RangeLease lease = claim(2);
    settle(claim(2), {.unfinished = {{.id = 5}, {6, dead}}});

    const Rewound done = repair.rewind(context, group, 9, false);
    CHECK(std::tie(done.replayed, done.skipped) == std::tuple(0, 6));
    CHECK(record(lease) == Recorded::fenced);
    CHECK(states() == Texts{"1 ready", "6 dead"});
    CHECK(status().committed == 8);
    CHECK(claim().ids == IdRange{8, 10});
    repair.rewind(context, group, 11, false);
    CHECK_FALSE(try_claim());
}

}  // namespace weir::test
