#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <weir/backend/rows.hpp>
#include <weir/context.hpp>

namespace weir {

class Session;

// One contender for a lease that at most one holds, among all runners. One thread at a time.
// After an Error, repeating the call is safe.
class NamedLease {
  public:
    NamedLease(std::shared_ptr<Session> session, std::string name);

    // Takes the lease for `ttl`, or renews it if it is held here. Returns the fencing number, which
    // is higher for each new holding, or nothing if another contender has the lease.
    [[nodiscard]] std::optional<std::int64_t> take(const Context& context, Duration ttl);

    // False if the lease had ended.
    [[nodiscard]] bool renew(const Context& context, Duration ttl);

    void release(const Context& context);

    // By this process's clock, counted from before the last request, so never for too long.
    [[nodiscard]] bool held() const { return fence_ && steady_now() < until_; }

  private:
    void forget();

    std::shared_ptr<Session> session_;
    std::string name_;
    backend::Token token_;
    std::optional<std::int64_t> fence_;
    Instant until_{};
};

}  // namespace weir
