#pragma once

#include <mutex>
#include <optional>

#include <weir/runtime.hpp>

#include "http/api.hpp"
#include "http/listener.hpp"

namespace weir::http {

// A runner's health checks, metrics, dashboard and API, served for as long as this lives.
class Service {
  public:
    // Throws codes::http_cannot_listen. The runtime must outlive the service.
    Service(const HttpConfig& config, const Runtime& runtime, const Logger& logger);

  private:
    Reply answer(const Context& context, const Request& request);
    Reply readiness(const Context& context);
    Reply metrics(const Context& context);

    const HttpConfig config_;
    const Runtime& runtime_;
    const Logger logger_;
    Turnstile turnstile_;
    const Api api_;

    // Anyone may ask for readiness, so callers share one look at the database.
    std::mutex probe_mutex_;
    Instant probed_at_{};
    const Code* probe_failure_ = nullptr;

    Listener listener_;  // last: it calls all of the above
};

}  // namespace weir::http
