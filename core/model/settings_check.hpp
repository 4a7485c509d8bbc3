// Checks values against their declarations. Every failure is codes::invalid_config, and none shows
// a secret.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weir/settings.hpp>

namespace weir {

// One member for each declared setting that is given or has a default, in the declared order.
// A duration may be given as text. Paths stay as they are.
[[nodiscard]] Object check_settings(const std::vector<Setting>& declared, const Object& given);

// `given` as the type that `setting` declares. `key` is what a complaint calls it.
[[nodiscard]] Value check_value(const Setting& setting, const Value& given, std::string_view key);

// What a setting takes, for people: "an integer from 1 to 1024".
[[nodiscard]] std::string describe_type(const Setting& setting);

}  // namespace weir
