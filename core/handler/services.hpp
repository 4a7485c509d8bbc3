// What an instance of a handler is given, on either side of a process boundary.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "handler/handler_host.hpp"

namespace weir::host {

struct Placement {
    std::string stream{};
    std::string stream_uuid{};
    std::string group{};
    Object settings{};  // checked
};

// The services that aren't tied to one call; weir/handler.h has their contracts. Any thread.
// Each throws Error.
class Services {
  public:
    virtual ~Services() = default;

    virtual void event(const std::string& code, const Array& values) = 0;
    virtual void note(Level level, const std::string& message, const Object& fields) = 0;

    [[nodiscard]] virtual std::int64_t take_lease(const std::string& name, Duration ttl) = 0;
    [[nodiscard]] virtual bool renew_lease(const std::string& name, Duration ttl) = 0;
    virtual void release_lease(const std::string& name) = 0;

    virtual void declare_schedule(const ScheduleSpec& spec) = 0;
    [[nodiscard]] virtual MessageId run_schedule(const std::string& name) = 0;
    [[nodiscard]] virtual ScheduleInfo schedule(const std::string& name) = 0;
    [[nodiscard]] virtual std::vector<ScheduleConsumerGroupSummary> schedule_status(
        const std::string& name) = 0;
    [[nodiscard]] virtual std::vector<ScheduleMessageStatus> schedule_messages(
        const std::string& name, std::int64_t limit) = 0;
};

// Throws codes::invalid_argument for a ttl that no lease can have.
void check_lease_ttl(Duration ttl);

// The log service, for those who provide the rest.
class LoggingServices : public Services {
  public:
    LoggingServices(Logger logger, const HandlerInfo& handler);

    void event(const std::string& code, const Array& values) override;
    void note(Level level, const std::string& message, const Object& fields) override;

  private:
    Logger logger_;
    std::string handler_;
    std::vector<const Code*> codes_;
};

// The services of a running consumer. Destroying them releases their leases.
[[nodiscard]] std::unique_ptr<Services> site_services(const HandlerSite& site,
                                                      const HandlerInfo& handler);

}  // namespace weir::host
