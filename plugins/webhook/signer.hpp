#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::webhook {

// Signs as Standard Webhooks does: HMAC-SHA256 of "id.timestamp.payload".
class Signer {
  public:
    // `secret` is base64, with or without "whsec_" before it. Throws if it isn't, naming `setting`.
    void add_key(std::string_view setting, std::string_view secret);

    // The value of webhook-signature, with one signature for each key. Empty if there is no key.
    [[nodiscard]] std::string sign(std::string_view id, std::string_view timestamp,
                                   std::string_view payload) const;

  private:
    std::vector<std::vector<unsigned char>> keys_;
};

}  // namespace weir::webhook
