// Has what makes unloading a C++ library unsafe: a thread_local, an inline static and a throw.
#include <memory>
#include <string>

#include <weir/handler.hpp>

inline std::string& shared_text() {
    static std::string text(100, 's');
    return text;
}

struct Sanitized {
    static void handle(const weir::handler::Message& message) {
        thread_local const auto own_text = std::make_unique<std::string>(100, 't');
        if (message.payload() == R"("overrun")") {
            const auto bytes = std::make_unique<char[]>(4);
            bytes[message.payload().size()] = 1;
        }
        if (message.attempt() == 1) {
            throw std::runtime_error(shared_text() + *own_text);
        }
    }
};

WEIR_HANDLER(Sanitized)
