// The batch form. It logs each message as it starts it, returns at the payload "return", and throws
// at "throw".
#include <weir/handler.hpp>

using namespace weir::handler;

struct Batched {
    explicit Batched(Host given) : host(given) {}

    void handle(Batch& batch) const {
        for (const Message message : batch) {
            host.info("started", {{"id", message.id()}, {"of", batch.size()}});
            if (message.payload() == R"("return")") {
                return;
            }
            if (message.payload() == R"("throw")") {
                throw std::runtime_error("thrown in a batch");
            }
            batch.settle(message);
        }
    }

    Host host;
};

WEIR_HANDLER(Batched)
