#pragma once

#include "bench.hpp"
#include "checklist.hpp"
#include "link.hpp"
#include "support/process.hpp"

namespace weir::bench {

// graphile-worker on a database of its own, run by graphile/peer.mjs. Its ids count from 1.
class Graphile {
  public:
    Graphile();

    void produce();
    void fill(std::size_t count);

    // Jobs a second, from when Node.js has loaded the library until the table is empty.
    [[nodiscard]] double drain(std::size_t count);

    // As for a Rig.
    [[nodiscard]] test::Process start() const;
    std::vector<Handled> finish(test::Process& worker, std::size_t count);

  private:
    [[nodiscard]] test::Process node(const std::string& command) const;
    void await_empty();

    test::TestDatabase database_ = durable_database(Engine::postgres);
    test::TempFolder folder_;
    Link link_{database_.url()};
};

}  // namespace weir::bench
