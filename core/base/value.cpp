#include <algorithm>

#include <weir/value.hpp>

namespace weir {

Value::Value() = default;
Value::Value(bool value) : data_(value) {}
Value::Value(std::int64_t value) : data_(value) {}
Value::Value(double value) : data_(value) {}
Value::Value(std::string value) : data_(std::move(value)) {}
Value::Value(std::string_view value) : data_(std::string(value)) {}
Value::Value(const char* value) : data_(std::string(value)) {}
Value::Value(Duration value) : data_(value) {}
Value::Value(Time value) : data_(value) {}
Value::Value(RawJson value) : data_(std::move(value)) {}
Value::Value(Array value) : data_(std::move(value)) {}
Value::Value(Object value) : data_(std::move(value)) {}

// Defined here, once, because a variant's members are slow to compile.
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;
bool Value::operator==(const Value& other) const { return data_ == other.data_; }

const Value& Value::operator[](std::string_view name) const {
    static const Object none;
    const auto* object = get_if<Object>();
    return member(object != nullptr ? *object : none, name);
}

const Value& member(const Object& object, std::string_view name) {
    static const Value null;
    const auto found = std::ranges::find(object, name, &Field::name);
    return found == object.end() ? null : found->value;
}

std::string to_text(const Value& value) {
    if (const auto* text = value.get_if<std::string>()) {
        return *text;
    }
    if (const auto* duration = value.get_if<Duration>()) {
        return format_duration(*duration);
    }
    if (const auto* time = value.get_if<Time>()) {
        return format_time(*time);
    }
    return value.is_null() ? "" : to_json(value);
}

}  // namespace weir
