#include "input/import.hpp"

#include <algorithm>
#include <future>
#include <optional>
#include <span>
#include <vector>

#include <fmt/core.h>

#include "input/progress.hpp"

namespace weir::runner {
namespace {

using namespace std::chrono_literals;

// The longest that a message from a slow pipe waits for others to share its batch.
constexpr Duration pipe_linger = 50ms;

// Its messages beyond `size` are kept for their memory.
struct Batch {
    std::vector<Message> messages;
    std::size_t size = 0;

    void clear() {
        size = 0;
        for (Message& message : messages) {
            if (message.payload.capacity() > limits::small_message_bytes_max) {
                std::string().swap(message.payload);
            }
        }
    }
};

// Reads one batch while another thread stores the one before.
class Importer {
  public:
    Importer(const Stream& stream, InputFile& file, const MessageFormat& format, std::int64_t skip,
             const std::stop_token& stop)
        : stream_(stream), file_(file), format_(format), skip_(skip), context_{stop} {}

    void check() {
        MessageReader reader(file_, format_);
        Message message;
        for (std::int64_t count = 0; reader.next(message); ++count) {
            if (count % limits::import_batch_messages_max == 0) {
                context_.check();
                progress_.show("checked", count, file_.percent());
            }
        }
        file_.rewind();
    }

    void store() {
        MessageReader reader(file_, format_);
        std::optional<Error> fault;
        while (!reader.ended() && !fault) {
            try {
                context_.check();
                fill(reader);
            } catch (const Error& error) {
                fault = error;
            }
            send();
            progress_.show("stored", done(), file_.percent());
        }
        collect();
        if (fault) {
            throw Error(*fault);
        }
    }

    [[nodiscard]] Imported imported() const { return imported_; }

    [[nodiscard]] Error with_counts(const Error& error) const {
        std::string outcome =
            done() == 0 ? "nothing was stored" : fmt::format("{} stored before that", done());
        if (error.is(codes::reply_lost)) {
            outcome = fmt::format("{} stored, and the next {} may be", done(), sending_.size);
        }
        const std::string resume =
            done() == 0 ? "" : fmt::format(" To go on from there, add --skip {}.", skip_ + done());
        Object values = error.values();
        values.push_back({"produced", imported_.produced});
        values.push_back({"duplicates", imported_.duplicates});
        const Error counted =
            Error(error.code(), error.problem() + "; " + outcome, std::move(values))
                .with_fix(error.fix() + resume);
        return error.cause() != nullptr ? counted.with_cause(*error.cause()) : counted;
    }

  private:
    [[nodiscard]] std::int64_t done() const { return imported_.produced + imported_.duplicates; }

    void fill(MessageReader& reader) {
        const Instant deadline = steady_now() + pipe_linger;
        std::size_t bytes = 0;
        while (filling_.size < limits::import_batch_messages_max &&
               bytes < limits::import_batch_bytes_max) {
            if (filling_.size == filling_.messages.size()) {
                filling_.messages.emplace_back();
            }
            Message& message = filling_.messages[filling_.size];
            if (!reader.next(message, deadline)) {
                return;
            }
            if (++read_ > skip_) {
                bytes += message.payload.size();
                ++filling_.size;
            }
        }
    }

    void send() {
        collect();
        std::swap(filling_, sending_);
        if (sending_.size > 0) {
            reply_ = std::async(std::launch::async, [this] {
                return stream_.produce(Context{},
                                       std::span(sending_.messages).first(sending_.size));
            });
        }
        filling_.clear();
    }

    void collect() {
        if (reply_.valid()) {
            const std::vector<Produced> results = reply_.get();
            const auto duplicates = std::ranges::count(results, true, &Produced::duplicate);
            imported_.duplicates += duplicates;
            imported_.produced += std::ssize(results) - duplicates;
        }
    }

    const Stream& stream_;
    InputFile& file_;
    const MessageFormat& format_;
    std::int64_t skip_;
    Context context_;
    Progress progress_;
    Imported imported_;
    std::int64_t read_ = 0;
    Batch filling_;
    Batch sending_;
    std::future<std::vector<Produced>> reply_;  // last, so that it ends before its batch does
};

}  // namespace

Imported import_file(const Stream& stream, InputFile& file, const MessageFormat& format,
                     std::int64_t skip, const std::stop_token& stop) {
    Importer importer(stream, file, format, skip, stop);
    try {
        if (file.is_regular()) {
            importer.check();
        }
        importer.store();
    } catch (const Error& error) {
        throw importer.with_counts(error);
    }
    return importer.imported();
}

}  // namespace weir::runner
