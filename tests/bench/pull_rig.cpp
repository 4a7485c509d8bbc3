#include "pull_rig.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <boost/json.hpp>

#include "rig.hpp"

namespace weir::bench {

PullRig::PullRig(const test::TestDatabase& database)
    : database_(database),
      weir_(database,
            test::stream_toml("jobs") + test::http_toml(fmt::format("token = '{}'", worker_token))),
      jobs_(Client(database.config()).stream("jobs")),
      runner_(weir_.start()),
      port_(test::http_client_of(runner_).port) {
    // The runner may listen before it has declared the stream.
    weir_.ok({"apply"});
}

std::string PullRig::url() const { return fmt::format("http://127.0.0.1:{}", port_); }

void PullRig::fill(std::size_t count) const {
    const std::vector<Message> batch = batch_of_messages();
    for (std::size_t done = 0; done < count; done += batch.size()) {
        jobs_.produce({}, std::span(batch).first(std::min(batch.size(), count - done)));
    }
    settle(database_);
}

bool PullRig::is_acknowledged() const {
    const std::vector<GroupStatus> groups = jobs_.groups({});
    return groups.size() == 1 && groups[0].backlog() == 0 && groups[0].open_leases == 0 &&
           groups[0].exceptions == ExceptionCounts{};
}

void ApiConnection::post(std::string_view route, std::string_view body) {
    require(connection_.send(fmt::format("POST /api/v1/{} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                                         "Authorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{}",
                                         route, worker_token, body.size(), body)),
            "the runner closed a connection");
}

std::string ApiConnection::receive() {
    test::HttpReply reply = connection_.receive();
    if (reply.status / 100 != 2) {
        require(false, fmt::format("the runner answered {}: {}", reply.status, reply.body));
    }
    return std::move(reply.body);
}

PlainWorker::PlainWorker(const PullRig& rig, std::size_t count, const GroupConfig& config)
    : rig_(rig), ids_(count) {
    rig.jobs().declare({}, {.name = "workers", .config = config});
}

void PlainWorker::pull(ApiConnection& connection, std::size_t max, std::string_view name) {
    connection.post("pull",
                    fmt::format(R"({{"from":[{{"stream":"jobs","group":"workers","max":{}}}],)"
                                R"("wait":"5m","lease":"5m","worker":"{}"}})",
                                max, name));
}

std::size_t PlainWorker::handle(ApiConnection& connection) {
    boost::json::monotonic_resource memory;
    const boost::json::value reply = boost::json::parse(connection.receive(), &memory);
    const boost::json::array& messages = reply.at("messages").as_array();
    for (const boost::json::value& message : messages) {
        ids_.tick(message.at("message_id").as_int64());
        receipts_.emplace_back(std::string_view(message.at("receipt").as_string()));
    }
    return messages.size();
}

std::size_t PlainWorker::send_settle(ApiConnection& connection) {
    boost::json::monotonic_resource memory;
    boost::json::array items(&memory);
    for (const std::string& receipt : receipts_) {
        items.push_back({{"receipt", receipt}, {"outcome", "ok"}});
    }
    connection.post("settle", R"({"items":)" + boost::json::serialize(items) + "}");
    receipts_.clear();
    return items.size();
}

void PlainWorker::confirm(ApiConnection& connection, std::size_t items) {
    boost::json::monotonic_resource memory;

    const boost::json::value reply = boost::json::parse(connection.receive(), &memory);
    const auto applied = std::ranges::count_if(
        reply.at("items").as_array(),
        [](const boost::json::value& item) { return item.at("status").as_string() == "applied"; });
    require(std::cmp_equal(applied, items), "a settle was not applied in full");
}

void PlainWorker::require_complete() const {
    ids_.require_complete();
    require(rig_.is_acknowledged(), "the group has not recorded every settle");
}

}  // namespace weir::bench
