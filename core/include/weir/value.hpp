// The data that crosses Weir's edges: log fields, error values, settings and command results.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <weir/time.hpp>

namespace weir {

class Value;
struct Field;

using Array = std::vector<Value>;
using Object = std::vector<Field>;  // keeps its order

// Text that is already JSON, such as a payload. It is written as it is, but on one line.
struct RawJson {
    std::string text;
    bool operator==(const RawJson&) const = default;
};

// A JSON value that also knows durations and times, which JSON shows as strings.
class Value {
  public:
    using Variant = std::variant<std::monostate, bool, std::int64_t, double, std::string, Duration,
                                 Time, RawJson, Array, Object>;

    Value();
    Value(bool value);
    Value(std::int64_t value);
    Value(double value);
    Value(std::string value);
    Value(std::string_view value);
    Value(const char* value);
    Value(Duration value);
    Value(Time value);
    Value(RawJson value);
    Value(Array value);
    Value(Object value);

    // Other integers, and the id types.
    template <typename Number>
        requires std::integral<Number> || std::is_enum_v<Number>
    Value(Number value) : Value(static_cast<std::int64_t>(value)) {}

    template <typename T>
    Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}

    Value(const Value& other);
    Value(Value&& other) noexcept;
    Value& operator=(const Value& other);
    Value& operator=(Value&& other) noexcept;
    ~Value();

    [[nodiscard]] bool is_null() const { return data_.index() == 0; }
    [[nodiscard]] const Variant& data() const { return data_; }

    // The content, or null if it has another type.
    template <typename T>
    [[nodiscard]] const T* get_if() const {
        return std::get_if<T>(&data_);
    }

    // The content, which must have this type.
    template <typename T>
    [[nodiscard]] const T& get() const {
        return std::get<T>(data_);
    }

    // An object's member. Null if there is none, or if this is no object.
    [[nodiscard]] const Value& operator[](std::string_view name) const;

    bool operator==(const Value& other) const;

  private:
    Variant data_;
};

struct Field {
    std::string name;
    Value value;
    bool operator==(const Field&) const = default;
};

// The member of that name, or a null value.
[[nodiscard]] const Value& member(const Object& object, std::string_view name);

// JSON on one line. Bytes that aren't UTF-8 become U+FFFD.
[[nodiscard]] std::string to_json(const Value& value);

// For people: a string, duration or time without quotes, null as nothing, and the rest as JSON.
[[nodiscard]] std::string to_text(const Value& value);

// Throws Error (SQL0097) for text that isn't one JSON value.
[[nodiscard]] Value parse_json(std::string_view text);

struct JsonFault {
    std::size_t offset = 0;  // in bytes
    std::string reason;
};

// What keeps `text` from being one JSON value in UTF-8 that parse_json can read, if anything.
// Builds no tree.
[[nodiscard]] std::optional<JsonFault> find_json_fault(std::string_view text);

// The same for a payload, which is stored as text. So it may also hold what JSON's grammar allows
// and a Value can't represent: half of a surrogate pair ("\ud83d"), or an exponent of any size.
[[nodiscard]] std::optional<JsonFault> find_payload_fault(std::string_view text);

}  // namespace weir
