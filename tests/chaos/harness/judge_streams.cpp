// The three ways in which a message may rightly go away or go unrun: retention, compaction and a
// group's filter. Each must take only the messages that it should.
#include <algorithm>

#include <fmt/core.h>

#include "chaos/harness/verdict.hpp"

namespace weir::chaos {
namespace {

class StreamsJudge {
  public:
    StreamsJudge(const Evidence& evidence, const Runs& runs, Verdict& verdict)
        : evidence_(evidence), runs_(runs), verdict_(verdict) {}

    // Retention removes the delivery log too, so only the handler's notes show a success.
    void retention() {
        std::set<MessageId> left;
        for (const auto& [id, serial] : evidence_.unexpired) {
            left.insert(id);
            require(must_die(serial) || id > evidence_.expiry_awaited_to,
                    "retention removes what is finished", {GroupName::expiring, id});
        }
        // A message that was removed before it ran is known only from its acknowledgement.
        std::map<MessageId, Serial> known;
        for (const auto& [id, serial] : runs_.ever_in_expiring()) {
            known.emplace(id, serial);
        }
        for (const Note& note : evidence_.notes) {
            if (note.stream == StreamName::expiring && note.message_id != 0) {
                known.emplace(note.message_id, note.serial);
            }
        }
        for (const auto& [id, serial] : known) {
            const Delivery delivery{GroupName::expiring, id};
            if (must_die(serial)) {
                require(left.contains(id) && evidence_.dead.contains(delivery),
                        "retention keeps dead letters", delivery);
            } else {
                require(std::ranges::any_of(runs_.of(delivery), &Run::succeeded),
                        "retention spares a message until it is finished", delivery);
            }
        }
        verdict_.figures["messages removed by retention"] = std::ssize(known) - std::ssize(left);
    }

    // Whether a message runs before a later one supersedes it is a matter of timing. The final
    // head was never superseded, and a message below an earlier one's rank always was.
    void compaction() {
        std::map<std::string, Stored> heads;
        for (const auto& [message, key, superseded] : evidence_.compacted) {
            Stored& head = heads.try_emplace(key, message).first->second;
            if (rank_of(message.serial) >= rank_of(head.serial)) {
                head = message;
            } else {
                const Delivery delivery{GroupName::compacted, message.id};
                require(runs_.of(delivery).empty(),
                        "a message that is superseded from the start never runs", delivery);
            }
        }
        for (const auto& [message, key, superseded] : evidence_.compacted) {
            const Delivery delivery{GroupName::compacted, message.id};
            const bool head = heads.at(key).id == message.id;
            require(superseded != head, "a key's head has the greatest rank, then id", delivery);
            require(!head || concluded(delivery, message.serial), "a key's final head runs",
                    delivery);
            verdict_.figures[head ? "final heads" : "messages superseded"] += 1;
        }
    }

    // Which filter judged a message is known only within a spell. A message that was admitted may
    // be waiting for its turn or its retry when the filter narrows, and then becomes a dead letter.
    void filters() {
        auto spell = evidence_.filter_spells.begin();
        const auto no_spell = evidence_.filter_spells.end();
        for (const auto& [id, serial] : evidence_.routed) {
            const Delivery delivery{GroupName::routed, id};
            if (!needs_wide_filter(serial)) {
                require(concluded(delivery, serial), "a message that every filter admits runs",
                        delivery);
                continue;
            }
            const bool turned_away = evidence_.filtered.contains(delivery);
            require(!turned_away || evidence_.dead.contains(delivery),
                    "a waiting message that a filter turns away is dead", delivery);
            while (spell != no_spell && spell->high < id) {
                ++spell;
            }
            if (spell == no_spell || id <= spell->low) {
                continue;
            }
            if (spell->wide) {
                require(turned_away || concluded(delivery, serial),
                        "a widened filter holds from the next claim", delivery);
            } else {
                require(runs_.of(delivery).empty(), "a narrowed filter holds from the next claim",
                        delivery);
            }
            ++verdict_.figures["messages that a change of filter decided"];
        }
        verdict_.figures["changes of filter"] = std::ssize(evidence_.filter_spells);
        verdict_.figures["dead letters left by a change of filter"] =
            std::ssize(evidence_.filtered);
    }

  private:
    void require(bool holds, const char* rule, const Delivery& delivery) {
        if (!holds) {
            verdict_.breach(rule, describe(delivery), {delivery});
        }
    }

    // Whether the message ran, and ended as its script says.
    [[nodiscard]] bool concluded(const Delivery& delivery, Serial serial) const {
        return must_die(serial)
                   ? evidence_.dead.contains(delivery) && !evidence_.filtered.contains(delivery)
                   : runs_.recorded_success(delivery);
    }

    const Evidence& evidence_;
    const Runs& runs_;
    Verdict& verdict_;
};

}  // namespace

void judge_streams(const Evidence& evidence, const Runs& runs, Verdict& verdict) {
    StreamsJudge judge(evidence, runs, verdict);
    judge.retention();
    judge.compaction();
    judge.filters();
}

}  // namespace weir::chaos
