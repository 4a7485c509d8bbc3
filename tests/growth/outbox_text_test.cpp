// SQLite's check that what an application puts in the outbox is UTF-8.
#include <sqlite3.h>

#include <weir/client.hpp>
#include <weir/text.hpp>

#include "support/catch.hpp"
#include "support/test_database.hpp"

namespace outbox_text_test {

using namespace weir;
using namespace weir::test;

namespace {

// An application's connection, in a transaction that it never commits.
class Application {
  public:
    Application() {
        const Client client(database_.config());
        client.migrate({});
        client.declare({}, StreamSpec{.name = "jobs"});
        sqlite3* opened = nullptr;
        sqlite3_open(database_.path().c_str(), &opened);
        connection_ = {opened, sqlite3_close};
        sqlite3_exec(opened, "BEGIN", nullptr, nullptr, nullptr);
        sqlite3_stmt* prepared = nullptr;
        sqlite3_prepare_v2(opened,
                           "INSERT INTO weir_outbox (stream, payload, key) VALUES ('jobs', ?, ?)",
                           -1, &prepared, nullptr);
        insert_ = {prepared, sqlite3_finalize};
    }

    // Whether the row was taken.
    bool insert(const std::string& payload, const std::string& key) {
        sqlite3_bind_text64(insert_.get(), 1, payload.data(), payload.size(), nullptr, SQLITE_UTF8);
        sqlite3_bind_text64(insert_.get(), 2, key.data(), key.size(), nullptr, SQLITE_UTF8);
        sqlite3_step(insert_.get());
        return sqlite3_reset(insert_.get()) == SQLITE_OK;
    }

    // Of SQLite's virtual machine, triggers included.
    int steps_to_insert(const std::string& payload) {
        sqlite3_stmt_status(insert_.get(), SQLITE_STMTSTATUS_VM_STEP, 1);
        REQUIRE(insert(payload, "k"));
        return sqlite3_stmt_status(insert_.get(), SQLITE_STMTSTATUS_VM_STEP, 1);
    }

  private:
    TestDatabase database_{Engine::sqlite};
    std::shared_ptr<sqlite3> connection_;
    std::shared_ptr<sqlite3_stmt> insert_;
};

std::string repeated(const std::string& text, std::size_t bytes) {
    std::string all;
    while (all.size() < bytes) {
        all += text;
    }
    return all;
}

// Each byte that isn't ASCII, followed by up to four bytes from the edges of UTF-8's ranges.
std::vector<std::string> byte_sequences() {
    std::vector<std::string> all{std::string(1, '\0'), "\x01\x80", "\x02\x80\x80", "\x07é"};
    for (int lead = 0x80; lead <= 0xff; ++lead) {
        const std::string first(1, static_cast<char>(lead));
        all.push_back(first);
        for (const char second : std::string_view("a\x80\x8f\x90\x9f\xa0\xbf\xc3")) {
            for (const char* rest : {"", "\xbf", "\x80\xbf", "\x80\x80\x80", "a\x80", "\x80é"}) {
                all.push_back(first + second + rest);
            }
        }
    }
    return all;
}

}  // namespace

TEST_CASE_METHOD(Application, "checking text takes no more steps for 900 KB than for 9 KB") {
    const std::string text = GENERATE("消息队列，永不丢失。", "привет ", "مرحبا 😀 \U0010FFFF");
    const int few = steps_to_insert('"' + repeated(text, 9'000) + '"');
    CHECK(steps_to_insert('"' + repeated(text, 900'000) + '"') == few);
    CHECK_FALSE(insert('"' + repeated(text, 900'000) + "\xe4\xb8\"", "k"));
}

TEST_CASE_METHOD(Application, "the outbox takes exactly the text that the client takes") {
    std::vector<std::string> disagreements;
    for (const std::string& text : byte_sequences()) {
        const bool valid = is_storable_text(text);
        const bool fits_json = valid && text.front() != '\x07';
        if (insert("1", text) != valid || insert("\"中" + text + '"', "k") != fits_json) {
            disagreements.push_back(escape_controls(text));
        }
    }
    CHECK(disagreements == std::vector<std::string>{});
}

}  // namespace outbox_text_test
