// The model as a backend plugin, on the system's clock.
#include "model/model.hpp"

namespace weir::test::model {
namespace {

// Instances with one name share a store, which lasts as long as any of them does.
std::unique_ptr<backend::Backend> open_model(const Object& settings, const Logger& /*logger*/) {
    static std::mutex mutex;
    static std::map<std::string, std::weak_ptr<Store>> stores;
    const std::scoped_lock lock(mutex);
    std::weak_ptr<Store>& named = stores[member(settings, "name").get<std::string>()];
    std::shared_ptr<Store> store = named.lock();
    if (!store) {
        named = store = std::make_shared<Store>(system_now);
    }
    return std::make_unique<Model>(std::move(store));
}

const backend::Descriptor& describe() {
    static const backend::Descriptor descriptor{
        .name = "model",
        .summary = "In memory, for tests.",
        .settings = {{.name = "name",
                      .type = SettingType::text,
                      .help = "Which of this process's stores to use.",
                      .required = true}},
        .open = open_model};
    return descriptor;
}

}  // namespace
}  // namespace weir::test::model

WEIR_BACKEND(weir::test::model::describe)
