#include "http/turnstile.hpp"

#include <memory>

#include <weir/error.hpp>
#include <weir/limits.hpp>

#include "http/codes.hpp"

namespace weir::http {

void Turnstile::pass(const Context& context, const std::function<void()>& work) {
    {
        std::unique_lock lock(mutex_);
        if (!left_.wait_until(lock, context.stop, context.deadline,
                              [&] { return inside_ < limits::http_database_calls_max; })) {
            throw Error(codes::http_overloaded, "too many requests are waiting for the database");
        }
        ++inside_;
    }
    const auto leave = [](Turnstile* self) {
        const std::scoped_lock lock(self->mutex_);
        --self->inside_;
        self->left_.notify_one();
    };
    const std::unique_ptr<Turnstile, decltype(leave)> place(this, leave);
    work();
}

}  // namespace weir::http
