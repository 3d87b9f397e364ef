#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace millrace {

// These functions hash and encrypt. All take and return raw bytes.
std::string Sha1(std::string_view bytes);
std::string Sha256(std::string_view bytes);
std::string HmacSha256(std::string_view key, std::string_view bytes);
// Compares in constant time, so that the time does not reveal where a guess is wrong.
bool EqualSecrets(std::string_view a, std::string_view b);
std::string RandomBytes(size_t count);

// AES-256-GCM with a random nonce, which the result holds. Decrypt gives nothing for bytes that
// were not made with this key, or were changed.
inline constexpr size_t kCipherKeyBytes = 32;
std::string Encrypt(std::string_view key, std::string_view plain);
std::optional<std::string> Decrypt(std::string_view key, std::string_view encrypted);

// Gives nothing if `text` is not padded Base64. It may not have blanks or line breaks inside.
std::optional<std::string> FromBase64(std::string_view text);

// XORs `bytes` with `key`, which is repeated as needed and must not be empty.
std::string Xor(std::string_view bytes, std::string_view key);

// The login proof of mysql_native_password, which Canal's client protocol uses too.
std::string NativePasswordToken(std::string_view password, std::string_view seed);

}  // namespace millrace
