// An application that forks after it has used the client, as a pre-forking server does.
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <optional>
#include <set>

#include <weir/client.hpp>

#include "support/catch.hpp"
#include "support/deployment.hpp"

namespace fork_test {

using namespace weir;
using namespace weir::test;

namespace {

// Runs `body` in a forked child, which succeeds if it returns true.
pid_t start_child(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(patience.count());
        try {
            _exit(body() ? 0 : 1);
        } catch (...) {
            _exit(2);
        }
    }
    return child;
}

bool succeeded(pid_t child) {
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool holds_in_child(const std::function<bool()>& body) { return succeeded(start_child(body)); }

bool asks_for_a_new_client(const std::function<void()>& call) {
    try {
        call();
    } catch (const Error& error) {
        return error.code().id == "SQL0232" && error.fix().starts_with("Open a new client");
    }
    return false;
}

std::set<std::string> stored(const Stream& stream) {
    std::set<std::string> payloads;
    for (const StoredMessage& message : stream.messages({}, {.limit = 100})) {
        payloads.insert(message.payload);
    }
    return payloads;
}

}  // namespace

TEST_CASE("all that forked children produce through clients of their own is stored") {
    ON_BOTH_BACKENDS(database);
    Deployment(database, stream_toml("jobs")).ok({"apply"});
    const Stream parents = Client(database.config()).stream("jobs");
    parents.produce("0");
    for (int child = 1; child <= 3; ++child) {
        const auto produce_five = [&] {
            const Stream own = Client(database.config()).stream("jobs");
            for (int i = 0; i < 5; ++i) {
                own.produce(std::to_string(10 * child + i));
            }
            return true;
        };
        CHECK(holds_in_child(produce_five));
    }
    parents.produce("1");
    CHECK(stored(Client(database.config()).stream("jobs")).size() == 17);
}

TEST_CASE("an inherited client refuses every call, and the child can destroy it harmlessly") {
    ON_BOTH_BACKENDS(database);
    Deployment(database, stream_toml("jobs")).ok({"apply"});
    std::optional<Client> client(database.config());
    client->stream("jobs").produce("1");

    const std::vector<std::function<void()>> calls{
        [&] { client->stream("jobs").produce("2"); },
        [&] { std::ignore = client->streams({}); },
        [&] { std::ignore = client->now({}); },
        [&] { client->declare({}, StreamSpec{.name = "other"}); },
        [&] { client->stream("jobs").group("workers").pause({}); },
        [&] { client->scheduler("nightly").run({}); }};
    CHECK(holds_in_child([&] { return std::ranges::all_of(calls, asks_for_a_new_client); }));
    CHECK(holds_in_child([&] {
        const Stream own = Client(database.config()).stream("jobs");
        own.produce("3");
        client.reset();
        own.produce("4");
        return true;
    }));

    // A read is not sent again, so this fails if the child has ended the parent's connection.
    CHECK(client->streams({}).size() == 1);
    client->stream("jobs").produce("5");
    CHECK(stored(Client(database.config()).stream("jobs")) ==
          std::set<std::string>{"1", "3", "4", "5"});
}

TEST_CASE("a child's own client goes on after its parent's is closed") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, stream_toml("jobs"));
    weir.ok({"apply"});
    std::optional<Stream> parents = Client(database.config()).stream("jobs");
    parents->produce("1");
    const auto exists = [&](const char* name) { return file_size(weir.folder().file(name)) > 0; };

    const pid_t child = start_child([&] {
        const Stream own = Client(database.config()).stream("jobs");
        own.produce("2");
        weir.folder().write("child-is-open", "yes");
        return eventually([&] { return exists("parent-is-closed"); }) &&
               own.produce("3").message_id == 3;
    });
    CHECK(eventually([&] { return exists("child-is-open"); }));
    parents.reset();
    weir.folder().write("parent-is-closed", "yes");
    CHECK(succeeded(child));
    CHECK(stored(Client(database.config()).stream("jobs")) == std::set<std::string>{"1", "2", "3"});
}

}  // namespace fork_test
