#include "input/value_reader.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <weir/codes.hpp>

namespace weir::runner {
namespace {

constexpr auto none = std::string_view::npos;

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

// Whether more text could change the verdict: "1.", "tru" and half a character all look broken.
bool may_go_on(const JsonPrefix& prefix, std::string_view text) {
    constexpr std::size_t token_bytes_max = 16;
    const std::string_view rest = text.substr(prefix.size);
    if (prefix.fault.empty()) {
        return rest.empty() && !is_space(text.back()) && text.front() != '{' && text.front() != '[';
    }
    return prefix.cut_short || (rest.size() < token_bytes_max && rest.find('\n') == none);
}

// `value` starts where the broken value does, and `rest` at the fault.
std::string likely_fix(std::string_view value, std::string_view rest) {
    if (value.starts_with("\x1F\x8B") || value.starts_with("PK\x03\x04")) {
        return "This is a compressed file. Unpack it first, or pipe it through zcat.";
    }
    if (value.starts_with(',')) {
        return "Remove the commas between values, or put [ ] around them and add --array split.";
    }
    if (rest.starts_with('\'') || rest.starts_with("\u201C")) {
        return "JSON needs straight double quotes around text and names.";
    }
    if (rest.starts_with("```")) {
        return "Remove the Markdown fence around the JSON.";
    }
    if (rest.starts_with("NaN") || rest.starts_with("Inf")) {
        return "JSON has no NaN or Infinity. Write null, or text in quotes.";
    }
    if (rest.starts_with('#') || rest.starts_with('/')) {
        return "JSON has no comments. Remove this one.";
    }
    if (!rest.empty() && static_cast<unsigned char>(rest.front()) >= 0x80) {
        return "Save the file as UTF-8, and keep characters that aren't ASCII inside quotes.";
    }
    if (rest.starts_with('}') || rest.starts_with(']')) {
        return "Remove the comma before this bracket, or add the value that is missing.";
    }
    if (value.find_first_of("\r\n") < value.size() - rest.size()) {
        return "Correct the JSON here, or close what an earlier line left open.";
    }
    return codes::payload_not_json.fix;
}

}  // namespace

Arrays to_arrays(const std::optional<std::string>& word) {
    if (!word) {
        return Arrays::unstated;
    }
    return *word == "split" ? Arrays::split : Arrays::whole;
}

ValueReader::ValueReader(ByteSource& source, Arrays arrays, std::size_t value_bytes_max,
                         JsonKind kind)
    : name_(source.name()),
      window_(source),
      arrays_(arrays),
      value_bytes_max_(value_bytes_max),
      kind_(kind) {}

std::optional<std::string_view> ValueReader::next(Instant deadline) {
    // Reading comes first after a call that ran out of time. Scanning the unfinished value again
    // could use up this call's time too, and then no call would ever read more of it.
    if (needs_more_text_ && !window_.extend(deadline)) {
        return std::nullopt;
    }
    needs_more_text_ = false;
    while (!ended_) {
        std::string_view text = window_.text();
        separated_ = separated_ || (!text.empty() && is_space(text.front()));
        window_.use(
            static_cast<std::size_t>(std::ranges::find_if_not(text, is_space) - text.begin()));
        text = window_.text();
        if (text.empty() && window_.complete()) {
            if (expect_ != Expect::value) {
                throw not_json(text.data(), "the array has no closing ]",
                               "Check that the file is complete.");
            }
            ended_ = true;
        } else if (!text.empty() && take_punctuation(text)) {
            continue;
        } else if (const auto value = text.empty() ? std::nullopt : take_value(text)) {
            return value;
        } else if (!window_.extend(deadline)) {
            needs_more_text_ = true;
            break;
        }
    }
    return std::nullopt;
}

bool ValueReader::take_punctuation(std::string_view text) {
    // Files joined with cat keep a byte-order mark at the start of each.
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    const char c = text.front();
    if (expect_ == Expect::value && text.starts_with(mark)) {
        window_.use(mark.size());
        separated_ = true;
        return true;
    }
    if (expect_ == Expect::value && c == '[' && arrays_ == Arrays::split) {
        require_space_before(text);
        expect_ = Expect::first_element;
    } else if ((expect_ == Expect::first_element || expect_ == Expect::comma) && c == ']') {
        expect_ = Expect::value;
        separated_ = false;
    } else if (expect_ != Expect::comma) {
        return false;
    } else if (c == ',') {
        expect_ = Expect::element;
    } else {
        throw not_json(text.data(), "expected , or ]", "Put a comma between the array's elements.");
    }
    window_.use(1);
    return true;
}

std::optional<std::string_view> ValueReader::take_value(std::string_view text) {
    const JsonPrefix prefix = scan_json_prefix(text, kind_);
    const bool may_be_all = first_ && arrays_ == Arrays::unstated && text.front() == '[';
    std::string_view value = text.substr(0, prefix.cut_short ? text.size() : prefix.size);
    while (prefix.fault.empty() && is_space(value.back())) {
        value.remove_suffix(1);
    }
    // A first array is held until something follows it, and so is the white space after it.
    if (value.size() > value_bytes_max_ ||
        (may_be_all && prefix.size > value.size() + value_bytes_max_)) {
        throw may_be_all
            ? ambiguous()
            : located({codes::payload_too_large,
                       fmt::format("the value is over the limit of {} bytes", value_bytes_max_)},
                      text.data());
    }
    if (!window_.complete() && may_go_on(prefix, text)) {
        return std::nullopt;
    }
    if (prefix.cut_short) {
        throw not_json(text.data(), "the value that starts here never ends",
                       "Close it, and check that the file is complete.");
    }
    if (!prefix.fault.empty()) {
        throw not_json(text.data() + prefix.size, prefix.fault,
                       likely_fix(text, text.substr(prefix.size)));
    }
    if (may_be_all && prefix.size == text.size()) {
        if (window_.complete()) {
            throw ambiguous();
        }
        return std::nullopt;
    }
    require_space_before(text);
    check_separation(value, text.substr(value.size()));
    separated_ = prefix.size > value.size();
    window_.use(prefix.size);
    first_ = false;
    expect_ = expect_ == Expect::value ? Expect::value : Expect::comma;
    return value;
}

// A value that ends with a bracket is given out before what follows it has arrived. So the white
// space after it is checked here, when the next value starts.
void ValueReader::require_space_before(std::string_view value) const {
    if (expect_ == Expect::value && !separated_) {
        throw not_json(value.data(), "no white space separates this value from the last",
                       "Put each value on its own line. `jq -c .` does that to a file.");
    }
}

// Without this, the 2026 of 2026-03-01 would be given out as a number.
void ValueReader::check_separation(std::string_view value, std::string_view rest) const {
    const bool closed = value.back() == '}' || value.back() == ']';
    if (expect_ == Expect::value && !closed && !rest.empty() && !is_space(rest.front())) {
        throw not_json(rest.data(), "more text follows the value", likely_fix(rest, rest));
    }
}

Error ValueReader::located(const Error& error, const char* byte) const {
    const auto [line, column] = window_.position(byte);
    Object values{{"file", name_}, {"line", line}, {"column", column}};
    for (const Field& field : error.values()) {
        if (member(values, field.name).is_null()) {
            values.push_back(field);
        }
    }
    return Error(error.code(),
                 fmt::format("{}, line {}, column {}: {}", name_, line, column, error.problem()),
                 std::move(values))
        .with_fix(error.fix());
}

Error ValueReader::not_json(const char* byte, std::string_view reason, std::string fix) const {
    return located({codes::payload_not_json, fmt::format("not JSON: {}", reason)}, byte)
        .with_fix(std::move(fix));
}

Error ValueReader::ambiguous() const {
    return Error(codes::invalid_argument,
                 name_ + " holds one array, which could be one message or many", {{"file", name_}})
        .with_fix("Add --array split for a message from each element, or --array whole for one.");
}

}  // namespace weir::runner
