// The two builds that run side by side in an upgrade: release 1, and this one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "support/deployment.hpp"
#include "support/paths.hpp"

namespace weir::test {

enum class Release : std::uint8_t { first, current };

// A file that scripts/build-release makes, such as "programs/upgrade_client".
[[nodiscard]] inline std::string release_1_path(const std::string& relative) {
    std::string path = build_path("release-1/" + relative);
    if (!std::filesystem::exists(path)) {
        throw std::runtime_error(path + " is missing. Build it with `make release-1`.");
    }
    return path;
}

// The test program `name` of the folder tests/`suite`, as built against a release.
[[nodiscard]] inline std::string program_of(Release release, const std::string& suite,
                                            const std::string& name) {
    return release == Release::first ? release_1_path("programs/" + name)
                                     : build_path("tests/" + suite + "/" + name);
}

// As Deployment::start, with the runner of a release.
[[nodiscard]] inline Process start_runner(Release release, const Deployment& deployment,
                                          Arguments arguments = {}, ProcessOptions options = {}) {
    if (release == Release::current) {
        return deployment.start(arguments, options);
    }
    arguments.insert(arguments.begin(),
                     {release_1_path("build/bin/runner"), "--config", deployment.config_file()});
    options.folder = deployment.folder().path();
    return Process(arguments, options);
}

// As Deployment::json, with the runner of a release.
inline Value run_command(Release release, const Deployment& deployment, Arguments arguments,
                         const ProcessOptions& options = {}) {
    arguments.insert(arguments.end(), {"--output", "json"});
    const Finished finished = start_runner(release, deployment, arguments, options).wait();
    if (finished.status != 0) {
        throw std::runtime_error("runner " + arguments.front() + " failed:\n" + finished.err);
    }
    return parse_json(finished.out);
}

}  // namespace weir::test
