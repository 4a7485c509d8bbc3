#pragma once

#include <weir/message.hpp>

namespace weir {

// Calls `visit` with the name and the member pointer of each message option.
template <typename Visit>
void for_each_option(Visit visit) {
    visit("timeout", &MessageOptions::timeout);
    visit("max_retries", &MessageOptions::max_retries);
    visit("base_delay", &MessageOptions::base_delay);
    visit("exponent", &MessageOptions::exponent);
    visit("max_delay", &MessageOptions::max_delay);
    visit("concurrency", &MessageOptions::concurrency);
}

}  // namespace weir
