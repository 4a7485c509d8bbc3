#include "handler/process/process_handler.hpp"

#include <mutex>
#include <tuple>

#include "handler/process/worker_process.hpp"

namespace weir::host {
namespace {

class ProcessHandler final : public Handler {
  public:
    ProcessHandler(std::shared_ptr<const Image> image, Placement placement,
                   std::unique_ptr<Services> services)
        : image_(std::move(image)),
          placement_(std::move(placement)),
          services_(std::move(services)) {
        start();
    }

    void handle(Call& call) override {
        if (worker_->handle(call)) {
            return;
        }
        // The worker died while it was idle, which is no fault of these messages.
        try {
            start();
        } catch (const Error& error) {
            throw Crash(error.problem());
        }
        if (!worker_->handle(call)) {
            throw Crash("the handler's process ended as soon as it had started");
        }
    }

    void kill() noexcept override {
        const std::scoped_lock lock(mutex_);
        killed_ = true;
        worker_->kill();
    }

  private:
    void start() {
        auto worker = std::make_unique<WorkerProcess>(*image_, services_.get());
        {
            const std::scoped_lock lock(mutex_);
            worker_.swap(worker);
            if (killed_) {
                worker_->kill();
            }
        }
        worker.reset();
        std::ignore = worker_->load();
        worker_->create(placement_);
    }

    const std::shared_ptr<const Image> image_;
    const Placement placement_;
    const std::unique_ptr<Services> services_;

    std::mutex mutex_;  // for `kill`; the instance's own thread reads without it
    std::unique_ptr<WorkerProcess> worker_;
    bool killed_ = false;
};

}  // namespace

std::unique_ptr<Handler> create_in_worker(std::shared_ptr<const Image> image, Placement placement,
                                          std::unique_ptr<Services> services) {
    return std::make_unique<ProcessHandler>(std::move(image), std::move(placement),
                                            std::move(services));
}

}  // namespace weir::host
