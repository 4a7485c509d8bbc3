#include "client/lease/named_lease.hpp"

#include "client/session.hpp"
#include "model/token.hpp"

namespace weir {

NamedLease::NamedLease(std::shared_ptr<Session> session, std::string name)
    : session_(std::move(session)), name_(std::move(name)), token_(random_token()) {}

std::optional<std::int64_t> NamedLease::take(const Context& context, Duration ttl) {
    if (renew(context, ttl)) {
        return fence_;
    }
    const Instant asked = steady_now();
    fence_ = session_->backend(context).coordination().take_lease(context, name_, token_, ttl);
    until_ = asked + ttl;
    return fence_;
}

bool NamedLease::renew(const Context& context, Duration ttl) {
    if (!fence_) {
        return false;
    }
    const Instant asked = steady_now();
    until_ = std::min(until_, asked + ttl);  // a call that throws may have shortened it
    if (!session_->backend(context).coordination().renew_lease(context, name_, *fence_, ttl)) {
        forget();
        return false;
    }
    until_ = asked + ttl;
    return true;
}

void NamedLease::release(const Context& context) {
    if (renew(context, Duration::zero())) {
        forget();
    }
}

// The next holding gets a token of its own, and so a new fencing number.
void NamedLease::forget() {
    fence_.reset();
    token_ = random_token();
}

}  // namespace weir
