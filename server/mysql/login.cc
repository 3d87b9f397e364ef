#include "server/mysql/login.h"

#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <spdlog/spdlog.h>

#include <map>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/mutex.h"
#include "base/owned.h"

namespace millrace::mysql {
namespace {

using config::TlsMode;

constexpr std::string_view kNative = "mysql_native_password";
constexpr std::string_view kCachingSha2 = "caching_sha2_password";
constexpr size_t kSeedSize = 20;
constexpr uint8_t kUtf8mb4 = 45;

enum Capability : uint32_t {
  kLongPassword = 1,
  kProtocol41 = 1 << 9,
  kTls = 1 << 11,
  kSecureConnection = 1 << 15,
  kPluginAuth = 1 << 19,
};

struct Challenge {
  std::string plugin;
  std::string seed;
};

struct Greeting {
  bool offers_tls;
  Challenge challenge;
};

Greeting ParseGreeting(std::string_view packet) {
  ByteReader in(packet);
  if (in.U8() != 10) Fail(ErrorKind::kRefused, "the server does not speak MySQL's protocol");
  in.UntilNul();  // Version.
  in.Skip(4);     // Connection id.
  std::string seed(in.Bytes(8));
  in.Skip(1);
  const uint16_t capabilities = in.U16();
  in.Skip(16);  // Character set, status, further capabilities, seed length, reserved.
  seed += in.Bytes(kSeedSize - 8);
  in.Skip(1);
  // If the server's default is another plugin, it asks for the account's own plugin later.
  const std::string_view plugin = in.rest().starts_with(kCachingSha2) ? kCachingSha2 : kNative;
  return {(capabilities & kTls) != 0, {std::string(plugin), seed}};
}

std::string Proof(const Challenge& challenge, const std::string& password) {
  if (challenge.plugin != kNative && challenge.plugin != kCachingSha2) {
    Fail({ErrorKind::kRefused, Cause::kAccess},
         "the account does not exist, or logs in with {}; check the account's name, and give it {} "
         "or {}",
         challenge.plugin, kCachingSha2, kNative);
  }
  if (challenge.seed.size() != kSeedSize) Fail(ErrorKind::kCorrupt, "the login seed is too short");
  if (password.empty()) return {};
  if (challenge.plugin == kNative) return NativePasswordToken(password, challenge.seed);
  const std::string hash = Sha256(password);
  return Xor(hash, Sha256(Sha256(hash) + challenge.seed));
}

std::string Encrypt(std::string_view public_key_pem, std::string_view text) {
  const Owned<BIO, BIO_free> pem(
      BIO_new_mem_buf(public_key_pem.data(), static_cast<int>(public_key_pem.size())));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PUBKEY(pem.get(), nullptr, nullptr, nullptr));
  if (!key) Fail(ErrorKind::kRefused, "the source has no RSA key for logins; connect with TLS");
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(EVP_PKEY_CTX_new(key.get(), nullptr));
  size_t size = EVP_PKEY_get_size(key.get());
  std::string encrypted(size, '\0');
  if (EVP_PKEY_encrypt_init(context.get()) != 1 ||
      EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_PKCS1_OAEP_PADDING) != 1 ||
      EVP_PKEY_encrypt(context.get(), reinterpret_cast<unsigned char*>(encrypted.data()), &size,
                       reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    Fail(ErrorKind::kRefused, "the source's RSA key cannot carry the password; connect with TLS");
  }
  return encrypted;
}

// caching_sha2_password needs the password itself until the server has cached its hash.
void SendPassword(PacketChannel& channel, const Challenge& challenge, const std::string& password,
                  bool tls) {
  const std::string terminated = password + '\0';
  if (tls) return channel.Reply(terminated);
  channel.Reply("\x02");  // Asks for the public key.
  channel.Reply(Encrypt(channel.Read().substr(1), Xor(terminated, challenge.seed)));
}

std::string ResponseHead(bool tls) {
  constexpr uint32_t kAlways = kLongPassword | kProtocol41 | kSecureConnection | kPluginAuth;
  std::string head;
  AppendLittleEndian(head, tls ? kAlways | kTls : kAlways, 4);
  AppendLittleEndian(head, 1 << 30, 4);  // Largest packet.
  AppendLittleEndian(head, kUtf8mb4, 1);
  return head.append(23, '\0');
}

void Authenticate(PacketChannel& channel, Challenge challenge,
                  const config::MysqlSettings& settings, bool tls) {
  enum : uint8_t { kOk = 0, kMoreData = 1, kFullLogin = 4, kSwitchPlugin = 0xfe };
  constexpr int kMostSteps = 6;
  const std::string password = settings.password.Get();
  const std::string proof = Proof(challenge, password);
  channel.Reply(ResponseHead(tls) + settings.user + '\0' + static_cast<char>(proof.size()) + proof +
                challenge.plugin + '\0');
  for (int step = 0; step < kMostSteps; ++step) {
    ByteReader in(channel.Read());
    const uint8_t type = in.U8();
    if (type == kOk) return;
    if (type == kSwitchPlugin) {
      challenge.plugin = in.UntilNul();
      challenge.seed = in.rest().substr(0, kSeedSize);
      channel.Reply(Proof(challenge, password));
    } else if (type == kMoreData && in.U8() == kFullLogin) {
      SendPassword(channel, challenge, password, tls);
    }
  }
  Fail(ErrorKind::kCorrupt, "the login does not end");
}

// TlsMismatches remembers the servers whose TLS handshake has failed lately, as that of early MySQL
// 5.7 always does. A server blocks a host after max_connect_errors failed handshakes with no login
// in between, so the retries after a wrong password must not each try TLS again.
class TlsMismatches {
 public:
  void Add(const config::MysqlSettings& settings) {
    const MutexLock lock(mutex_);
    until_[KeyOf(settings)] = Clock::now() + std::chrono::minutes(10);
  }
  bool Has(const config::MysqlSettings& settings) {
    const MutexLock lock(mutex_);
    const auto found = until_.find(KeyOf(settings));
    return found != until_.end() && Clock::now() < found->second;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Key = std::pair<std::string, std::vector<std::string>>;

  static Key KeyOf(const config::MysqlSettings& settings) {
    return {settings.address().ToString(), settings.tls.versions};
  }

  Mutex mutex_;
  std::map<Key, Clock::time_point> until_ GUARDED_BY(mutex_);
};

std::unique_ptr<PacketChannel> LogInWith(TlsMode mode, const config::MysqlSettings& settings,
                                         const std::stop_token& stop) {
  auto channel = std::make_unique<PacketChannel>(settings.host, settings.port, stop);
  const Greeting greeting = ParseGreeting(channel->Read());
  // Otherwise bytes that came in plaintext would later be read as if TLS had protected them.
  if (channel->HasBufferedBytes()) Fail(ErrorKind::kCorrupt, "bytes follow the server's greeting");
  if (mode >= TlsMode::kRequired && !greeting.offers_tls) {
    Fail(ErrorKind::kRefused,
         "{}:{} does not offer TLS, which the SSL mode requires; give the server a certificate",
         settings.host, settings.port);
  }
  const bool tls = mode != TlsMode::kDisabled && greeting.offers_tls;
  if (tls) {
    channel->Reply(ResponseHead(tls));
    channel->socket().StartTls(settings.tls, settings.host);
  }
  Authenticate(*channel, greeting.challenge, settings, tls);
  return channel;
}

}  // namespace

std::unique_ptr<PacketChannel> LogIn(const config::MysqlSettings& settings,
                                     const std::stop_token& stop) {
  if (settings.tls.mode != TlsMode::kPreferred) return LogInWith(settings.tls.mode, settings, stop);
  static TlsMismatches mismatches;
  // A single failure may be only a cut connection, which is no reason to give up TLS.
  for (int attempt = 1; !mismatches.Has(settings); ++attempt) {
    try {
      return LogInWith(TlsMode::kPreferred, settings, stop);
    } catch (const net::HandshakeError& error) {
      if (attempt == 1) continue;
      spdlog::warn("{}; going on in plaintext, which the SSL mode PREFERRED allows", error.what());
      mismatches.Add(settings);
    }
  }
  return LogInWith(TlsMode::kDisabled, settings, stop);
}

}  // namespace millrace::mysql
