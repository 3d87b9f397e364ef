#include "server/history/key_cipher.h"

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"

namespace millrace::history {
namespace {

// The secret is stored as the checkpoint of an id that no version has, so pruning leaves it alone.
constexpr const char* kSecretId = "snapshot-secret";
// An encrypted condition is this prefix, hex digits and a closing quote. No table has such a
// column, so an older release gets an error, and that error quotes only the column's name.
constexpr std::string_view kEncryptedCondition = "`this snapshot needs a newer Millrace` = x'";
// Encrypted keys start with this byte, as no packed key can. It sorts after all packed keys, so no
// stored progress has passed it.
constexpr char kEncryptedKeys = '\xff';

bool HasEncryptedKeys(const SnapshotRequest& request) {
  return request.keys.size() == 1 && request.keys[0].starts_with(kEncryptedKeys);
}

bool HasReadableKeys(const SnapshotRequest& request) {
  return !request.keys.empty() && !HasEncryptedKeys(request);
}

bool HasReadableCondition(const SnapshotRequest& request) {
  return !request.where.empty() && !request.where.starts_with(kEncryptedCondition);
}

}  // namespace

const std::string& KeyCipher::Secret() {
  if (!secret_.empty()) return secret_;
  std::optional<std::string> stored = store_->FindCheckpoint(destination_, kSecretId);
  if (!stored) {
    // If two nodes write at once, the first wins, and both then read its secret.
    store_->AddCheckpoint(destination_, kSecretId, RandomBytes(kCipherKeyBytes));
    stored = store_->FindCheckpoint(destination_, kSecretId);
  }
  if (!stored || stored->size() != kCipherKeyBytes) {
    Fail({ErrorKind::kCorrupt, Cause::kDamaged},
         "the schema history's secret for snapshots is damaged; delete the rows of "
         "millrace_history_parts whose id is '{}'",
         kSecretId);
  }
  return secret_ = *std::move(stored);
}

void KeyCipher::CopySecret(tsdb::HistoryStore& from, tsdb::HistoryStore& to,
                           const std::string& from_destination, const std::string& to_destination) {
  if (const std::optional<std::string> secret = from.FindCheckpoint(from_destination, kSecretId))
    to.AddCheckpoint(to_destination, kSecretId, *secret);
}

std::string KeyCipher::EncryptKey(const std::string& key) {
  return key.empty() ? "" : millrace::Encrypt(Secret(), key);
}

std::string KeyCipher::DecryptKey(const std::string& encrypted) {
  return encrypted.empty() ? "" : Decrypt(Secret(), encrypted).value_or("");
}

std::string KeyCipher::DigestOf(const std::string& key) { return HmacSha256(Secret(), key); }

void KeyCipher::Encrypt(SnapshotRequest& request) {
  if (HasReadableCondition(request))
    request.where = fmt::format("{}{}'", kEncryptedCondition, ToHex(EncryptKey(request.where)));
  if (!HasReadableKeys(request)) return;
  std::string packed;
  for (const std::string& key : request.keys) AppendNullable(packed, key);
  request.keys = {kEncryptedKeys + EncryptKey(packed)};
}

SnapshotRequest KeyCipher::Decrypted(SnapshotRequest request) {
  const auto decrypt = [this](const std::string& encrypted) {
    std::string plain = DecryptKey(encrypted);
    if (plain.empty()) {
      Fail(ErrorKind::kRefused,
           "its order was encrypted with the secret of another schema history; cancel the "
           "snapshot, and order it again");
    }
    return plain;
  };
  if (request.where.starts_with(kEncryptedCondition)) {
    const std::string rest = request.where.substr(kEncryptedCondition.size());
    request.where = decrypt(FromHex(rest.substr(0, rest.find('\''))).value_or(""));
  }
  if (HasEncryptedKeys(request)) {
    const std::string packed = decrypt(request.keys[0].substr(1));
    request.keys.clear();
    for (ByteReader in(packed); !in.empty();) request.keys.emplace_back(in.PackedBytes());
  }
  return request;
}

void KeyCipher::Encrypt(std::optional<SnapshotRequest>& request,
                        std::optional<SnapshotProgress>& progress) {
  if (!HasReadableValues(request, progress)) return;
  if (request) Encrypt(*request);
  if (!progress) return;
  progress->problem.clear();  // It may quote a statement with those values.
  if (!progress->last_key.empty()) progress->encrypted_key = EncryptKey(progress->last_key);
  progress->last_key.clear();
}

bool HasReadableValues(const std::optional<SnapshotRequest>& request,
                       const std::optional<SnapshotProgress>& progress) {
  if (progress && !progress->last_key.empty()) return true;
  if (!request) return progress && !progress->problem.empty();  // Left by a cancelled request.
  return HasReadableCondition(*request) || HasReadableKeys(*request);
}

}  // namespace millrace::history
