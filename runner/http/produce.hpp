#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "client/producer/producer.hpp"
#include "http/call.hpp"

namespace weir::http {

// The messages of one POST /streams/STREAM/messages. They may point into the request's body.
class ParsedProduce {
  public:
    // Throws for a bad parameter, or a body that can't be split into messages.
    explicit ParsedProduce(const Call& call);
    ParsedProduce(const ParsedProduce&) = delete;
    ParsedProduce& operator=(const ParsedProduce&) = delete;

    [[nodiscard]] std::span<const MessageView> messages() const { return messages_; }

    // About how much storing them takes.
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

    // The reply once they are stored, given the answer for each.
    [[nodiscard]] Reply reply(std::span<const Produced> produced) const;

  private:
    void read_many(const Call& call, const Object& fields);

    bool many_ = false;
    std::size_t bytes_ = 0;
    std::vector<MessageView> messages_;

    // What `messages_` point into. Without envelopes, all of them share one set of fields.
    std::deque<std::string> payloads_;
    std::deque<MessageFields> fields_;
};

}  // namespace weir::http
