#include "signer.hpp"

#include <array>
#include <stdexcept>

#include <openssl/evp.h>
#include <openssl/hmac.h>

namespace weir::webhook {
namespace {

const unsigned char* bytes(const std::string& text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

// Empty unless `text` is base64. The padding may be left out.
std::vector<unsigned char> from_base64(std::string_view text) {
    std::string digits(text.substr(0, text.find_last_not_of('=') + 1));
    const std::size_t size = digits.size() * 3 / 4;
    if (digits.size() % 4 == 1 || digits.find_first_of("= \t\r\n-") != std::string::npos) {
        return {};
    }
    digits.resize((digits.size() + 3) / 4 * 4, '=');
    std::vector<unsigned char> decoded(digits.size());
    const int length =
        EVP_DecodeBlock(decoded.data(), bytes(digits), static_cast<int>(digits.size()));
    decoded.resize(length < 0 ? 0 : size);
    return decoded;
}

}  // namespace

void Signer::add_key(std::string_view setting, std::string_view secret) {
    constexpr std::string_view prefix = "whsec_";
    keys_.push_back(
        from_base64(secret.starts_with(prefix) ? secret.substr(prefix.size()) : secret));
    if (keys_.back().empty()) {
        throw std::invalid_argument(std::string(setting) +
                                    " must be whsec_ and then base64, such as the output of "
                                    "`openssl rand -base64 32`");
    }
}

std::string Signer::sign(std::string_view id, std::string_view timestamp,
                         std::string_view payload) const {
    std::string signatures;
    for (const auto& key : keys_) {
        std::string content;
        content.append(id).append(".").append(timestamp).append(".").append(payload);
        std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
        unsigned size = 0;
        if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes(content),
                 content.size(), digest.data(), &size) == nullptr) {
            throw std::runtime_error("OpenSSL could not compute an HMAC-SHA256");
        }
        std::array<unsigned char, 2 * digest.size()> encoded{};
        const int length = EVP_EncodeBlock(encoded.data(), digest.data(), static_cast<int>(size));
        signatures += signatures.empty() ? "v1," : " v1,";
        signatures.append(encoded.begin(), encoded.begin() + length);
    }
    return signatures;
}

}  // namespace weir::webhook
