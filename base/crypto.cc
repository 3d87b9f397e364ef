#include "base/crypto.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/error.h"
#include "base/owned.h"

namespace millrace {
namespace {

// OpenSSL takes its input and output as unsigned bytes.
auto* In(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
auto* Out(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string Digest(const EVP_MD* algorithm, std::string_view bytes) {
  std::string digest(EVP_MD_get_size(algorithm), '\0');
  if (EVP_Digest(bytes.data(), bytes.size(), Out(digest), nullptr, algorithm, nullptr) != 1) {
    Fail(ErrorKind::kUnavailable, "OpenSSL cannot compute {}", EVP_MD_get0_name(algorithm));
  }
  return digest;
}

constexpr size_t kNonceBytes = 12;
constexpr int kTagBytes = 16;

// Encrypting fills in `tag`, and decrypting checks it.
std::optional<std::string> RunGcm(bool encrypts, std::string_view key, std::string_view nonce,
                                  std::string_view input, std::string& tag) {
  const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> owner(EVP_CIPHER_CTX_new());
  EVP_CIPHER_CTX* context = owner.get();
  std::string output(input.size(), '\0');
  auto* out = Out(output);
  int size = 0;
  const bool succeeded =
      context != nullptr && key.size() == kCipherKeyBytes &&
      EVP_CipherInit_ex(context, EVP_aes_256_gcm(), nullptr, In(key), In(nonce),
                        encrypts ? 1 : 0) == 1 &&
      EVP_CipherUpdate(context, out, &size, In(input), static_cast<int>(input.size())) == 1 &&
      (encrypts ||
       EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, kTagBytes, tag.data()) == 1) &&
      EVP_CipherFinal_ex(context, out + size, &size) == 1 &&
      (!encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data()) == 1);
  return succeeded ? std::optional(std::move(output)) : std::nullopt;
}

}  // namespace

std::string Sha1(std::string_view bytes) { return Digest(EVP_sha1(), bytes); }

std::string Sha256(std::string_view bytes) { return Digest(EVP_sha256(), bytes); }

std::string HmacSha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), In(bytes), bytes.size(), Out(digest),
       nullptr);
  return digest;
}

bool EqualSecrets(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(Out(bytes), static_cast<int>(count)) != 1) {
    Fail(ErrorKind::kUnavailable, "OpenSSL has no random bytes");
  }
  return bytes;
}

std::string Encrypt(std::string_view key, std::string_view plain) {
  const std::string nonce = RandomBytes(kNonceBytes);
  std::string tag(kTagBytes, '\0');
  const std::optional<std::string> body = RunGcm(true, key, nonce, plain, tag);
  if (!body) Fail(ErrorKind::kUnavailable, "OpenSSL cannot encrypt with AES-256-GCM");
  return nonce + tag + *body;
}

std::optional<std::string> Decrypt(std::string_view key, std::string_view encrypted) {
  if (encrypted.size() < kNonceBytes + kTagBytes) return std::nullopt;
  std::string tag(encrypted.substr(kNonceBytes, kTagBytes));
  return RunGcm(false, key, encrypted.substr(0, kNonceBytes),
                encrypted.substr(kNonceBytes + kTagBytes), tag);
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(Out(bytes), In(text), static_cast<int>(text.size()));
  const auto padding = std::ranges::count(text, '=');  // OpenSSL decodes it as zero bytes.
  if (size < padding) return std::nullopt;
  bytes.resize(size - padding);
  return bytes;
}

std::string Xor(std::string_view bytes, std::string_view key) {
  std::string result(bytes);
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = static_cast<char>(result[i] ^ key[i % key.size()]);
  }
  return result;
}

std::string NativePasswordToken(std::string_view password, std::string_view seed) {
  const std::string hash = Sha1(password);
  return Xor(hash, Sha1(std::string(seed) + Sha1(hash)));
}

}  // namespace millrace
