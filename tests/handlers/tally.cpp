// The benchmarks' handler. It notes each run of ids that succeeds as a line of "FIRST LAST TIME",
// where TIME is when the call began, in nanoseconds of the monotonic clock.
#include <algorithm>
#include <fstream>
#include <thread>

#include <weir/handler.hpp>

using namespace weir::handler;

class Tally {
  public:
    static About about() {
        return {.name = "tally",
                .settings = {{.name = "file", .type = Type::path, .required = true},
                             {.name = "fail_first", .type = Type::boolean},
                             {.name = "failing_one_in", .type = Type::integer},
                             {.name = "work", .type = Type::duration}},
                .batch_max = 256,
                .in_order = true};
    }

    explicit Tally(const Host& host)
        : fail_first_(host.settings().boolean("fail_first")),
          failing_one_in_(std::max<std::int64_t>(host.settings().integer("failing_one_in"), 1)),
          work_(host.settings().duration("work")) {
        // Unbuffered, so that each write holds whole lines however many workers share the file.
        file_.rdbuf()->pubsetbuf(nullptr, 0);
        file_.open(host.settings().text("file"), std::ios::app);
    }

    ~Tally() { file_ << lines_; }

    void handle(Batch& batch) {
        began_ = std::chrono::steady_clock::now().time_since_epoch();
        for (const Message message : batch) {
            std::this_thread::sleep_for(work_);
            const bool fails = fail_first_ && message.attempt() == 1 && may_fail(message.id());
            if (!fails) {
                note(message.id());
            }
            if (!batch.settle(message, fails ? failure_ : success_)) {
                break;
            }
        }
        end_run();
    }

  private:
    static constexpr std::size_t buffer_bytes = 65'536;

    // The second term spreads the failures over keys that are taken in turn.
    [[nodiscard]] bool may_fail(std::int64_t id) const {
        return (id + id / 211) % failing_one_in_ == 0;
    }

    void note(std::int64_t id) {
        if (first_ == 0 || id != last_ + 1) {
            end_run();
            first_ = id;
        }
        last_ = id;
    }

    void end_run() {
        if (first_ != 0) {
            lines_ += std::to_string(std::exchange(first_, 0)) + ' ' + std::to_string(last_) + ' ' +
                      std::to_string(began_.count()) + '\n';
        }
        if (lines_.size() > buffer_bytes) {
            file_ << std::exchange(lines_, {});
        }
    }

    const bool fail_first_;
    const std::int64_t failing_one_in_;
    const Duration work_;
    const Result success_ = ok();
    const Result failure_ = retry("the first attempt fails");

    std::ofstream file_;
    std::string lines_;
    std::chrono::nanoseconds began_{};
    std::int64_t first_ = 0;
    std::int64_t last_ = 0;
};

WEIR_HANDLER(Tally)
