#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <weir/limits.hpp>
#include <weir/log.hpp>

#include "base/log/line.hpp"

namespace weir {
namespace {

Logger::Output stderr_output() {
    auto logger =
        std::make_shared<spdlog::logger>("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern("%v");
    return [logger](std::string_view line) { logger->log(spdlog::level::info, line); };
}

void add_unless_present(Object& record, Field field) {
    if (std::ranges::find(record, field.name, &Field::name) == record.end()) {
        record.push_back(std::move(field));
    }
}

}  // namespace

struct Logger::Sink {
    Clock clock;

    std::mutex output_mutex;
    Output output;

    std::mutex mutex;
    LogConfig config;
    std::map<std::string_view, CodeCount> counts;

    // Counts an event, and returns the config that applies to it.
    LogConfig note(const Code* code) {
        const std::scoped_lock lock(mutex);
        if (code != nullptr) {
            ++counts.try_emplace(code->id, CodeCount{.code = code}).first->second.count;
        }
        return config;
    }
};

struct Logger::Instance {
    struct Repeat {
        Time passed_at;
        std::int64_t dropped = 0;
    };

    std::mutex mutex;
    std::map<std::pair<Level, std::string_view>, Repeat> repeats;

    // Nothing if the event is to be dropped; otherwise how many were dropped before it.
    std::optional<std::int64_t> pass(const Code& code, Time now, Duration window) {
        const std::scoped_lock lock(mutex);
        const auto [entry, first] = repeats.try_emplace({code.level, code.message}, Repeat{now});
        Repeat& repeat = entry->second;
        // A clock that was set back opens the window, rather than closing it for longer.
        if (!first && now >= repeat.passed_at && now - repeat.passed_at < window) {
            ++repeat.dropped;
            return std::nullopt;
        }
        return std::exchange(repeat, Repeat{now}).dropped;
    }
};

struct Logger::Operation {
    std::mutex mutex;
    std::deque<Value> records;

    void remember(const Object& record) {
        const std::scoped_lock lock(mutex);
        if (records.size() == limits::preceding_records_max) {
            records.pop_front();
        }
        records.emplace_back(record);
    }

    Array take() {
        const std::scoped_lock lock(mutex);
        Array taken(std::move_iterator(records.begin()), std::move_iterator(records.end()));
        records.clear();
        return taken;
    }
};

Logger::Logger(const LogConfig& config, Output output, Clock clock)
    : sink_(std::make_shared<Sink>()),
      instance_(std::make_shared<Instance>()),
      operation_(std::make_shared<Operation>()),
      context_(std::make_shared<Object>()) {
    sink_->clock = std::move(clock);
    sink_->output = output ? std::move(output) : stderr_output();
    sink_->config = config;
}

Logger Logger::with(std::string name, Value value) const {
    Object context = *context_;
    std::erase_if(context, [&](const Field& field) { return field.name == name; });
    context.push_back({std::move(name), std::move(value)});
    Logger bound = *this;
    bound.context_ = std::make_shared<Object>(std::move(context));
    return bound;
}

Logger Logger::new_instance() const {
    Logger logger = new_operation();
    logger.instance_ = std::make_shared<Instance>();
    return logger;
}

Logger Logger::new_operation() const {
    Logger logger = *this;
    logger.operation_ = std::make_shared<Operation>();
    return logger;
}

void Logger::event(const Code& code, Array values) const {
    values.resize(code.fields.size());
    Object fields;
    for (std::size_t i = 0; i < values.size(); ++i) {
        fields.push_back({code.fields[i], std::move(values[i])});
    }
    write(code.level, code.message, &code, std::move(fields));
}

void Logger::failure(const Error& error) const {
    write(error.code().level, error.code().message, &error.code(), {{"error", error.to_value()}});
}

void Logger::info(std::string_view message, Object fields) const {
    write(Level::info, message, nullptr, std::move(fields));
}

void Logger::debug(std::string_view message, Object fields) const {
    write(Level::debug, message, nullptr, std::move(fields));
}

void Logger::configure(const LogConfig& config) const {
    const std::scoped_lock lock(sink_->mutex);
    sink_->config = config;
}

std::vector<CodeCount> Logger::counts() const {
    const std::scoped_lock lock(sink_->mutex);
    std::vector<CodeCount> all;
    all.reserve(sink_->counts.size());
    for (const auto& [id, count] : sink_->counts) {
        all.push_back(count);
    }
    return all;
}

void Logger::write(Level level, std::string_view message, const Code* code, Object fields) const {
    const LogConfig config = sink_->note(code);
    const Time now = sink_->clock();
    std::optional<std::int64_t> suppressed = 0;
    if (code != nullptr && level >= Level::warn) {
        suppressed = instance_->pass(*code, now, config.suppress_window);
    }
    if (!suppressed) {
        return;
    }

    Object record{{"time", format_line_time(now)}, {"level", to_string(level)}, {"msg", message}};
    if (code != nullptr) {
        record.push_back({"code", code->id});
    }
    for (Field& field : fields) {
        add_unless_present(record, std::move(field));
    }
    if (level < Level::error) {
        operation_->remember(record);
    }
    if (level < config.level) {
        return;
    }
    for (const Field& field : *context_) {
        add_unless_present(record, field);
    }
    if (*suppressed > 0) {
        add_unless_present(record, {"suppressed_count", *suppressed});
    }
    if (level == Level::error) {
        if (Array preceding = operation_->take(); !preceding.empty()) {
            add_unless_present(record, {"preceding", std::move(preceding)});
        }
    }
    const std::string line = format_line(record, config.format);
    const std::scoped_lock lock(sink_->output_mutex);
    sink_->output(line);
}

}  // namespace weir
