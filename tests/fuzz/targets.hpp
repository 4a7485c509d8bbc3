// Each target gives any bytes to one parser, and checks what must hold of the result.
#pragma once

#include <string_view>

#include <weir/error.hpp>

namespace weir::fuzz {

void fuzz_bindings(std::string_view bytes);
void fuzz_cron(std::string_view bytes);
void fuzz_durations(std::string_view bytes);
void fuzz_exec(std::string_view bytes);
void fuzz_input(std::string_view bytes);
void fuzz_json(std::string_view bytes);
void fuzz_toml(std::string_view bytes);
void fuzz_wire(std::string_view bytes);

// Aborts unless the property holds, so that libFuzzer keeps the input.
void expect(bool holds, std::string_view property);

// What every refusal owes its reader: a problem and a fix, as one line of text each.
void expect_clear(const Error& error);

// Removes the first byte, or gives 0 if there is none.
[[nodiscard]] unsigned take_byte(std::string_view& bytes);

// Removes the first line and its line end.
[[nodiscard]] std::string_view take_line(std::string_view& bytes);

}  // namespace weir::fuzz
