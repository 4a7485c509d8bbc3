// A payload.
#include <weir/text.hpp>
#include <weir/value.hpp>

#include "fuzz/oracle.hpp"
#include "fuzz/targets.hpp"

namespace weir::fuzz {

void fuzz_json(std::string_view bytes) {
    const auto fault = find_payload_fault(bytes);
    expect(!fault == tree_of(bytes).has_value(), "the check accepts just what a parser does");
    if (fault) {
        expect(fault->offset <= bytes.size() && !fault->reason.empty(), "a fault has its place");
    } else {
        expect(is_storable_text(bytes), "every backend can store a payload that is accepted");
    }
    const auto tree = strict_tree_of(bytes);
    expect(!find_json_fault(bytes) == tree.has_value(),
           "the strict check accepts what can be read");
    if (tree) {
        expect(!fault, "what can be read is a payload");
        expect(strict_tree_of(to_json(parse_json(bytes))).has_value(), "what is written is JSON");
    }
    expect(parse_json(to_json(bytes)) == Value(to_valid_utf8(bytes)), "text reads back the same");
}

}  // namespace weir::fuzz
