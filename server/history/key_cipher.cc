#include "server/history/key_cipher.h"

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"

namespace millrace::history {
namespace {

// The secret is stored as the checkpoint of an id that no version has, so pruning leaves it alone.
constexpr const char* kSecretId = "snapshot-secret";
// No table has this column, and MySQL's error quotes only its name. The rest is hex and a quote.
constexpr std::string_view kEncryptedCondition = "`this snapshot needs a newer Millrace` = x'";
// No packed key can start so. It sorts after all that can, so no progress has passed it.
constexpr char kEncryptedKeys = '\xff';

bool HasEncryptedKeys(const SnapshotRequest& order) {
  return order.keys.size() == 1 && order.keys[0].starts_with(kEncryptedKeys);
}

bool HasReadableKeys(const SnapshotRequest& order) {
  return !order.keys.empty() && !HasEncryptedKeys(order);
}

bool HasReadableCondition(const SnapshotRequest& order) {
  return !order.where.empty() && !order.where.starts_with(kEncryptedCondition);
}

}  // namespace

const std::string& KeyCipher::Secret() {
  if (!secret_.empty()) return secret_;
  std::optional<std::string> stored = store_->FindCheckpoint(destination_, kSecretId);
  if (!stored) {
    // Of two that write at once, the first wins, and both read its secret.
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

void KeyCipher::Encrypt(SnapshotRequest& order) {
  if (HasReadableCondition(order))
    order.where = fmt::format("{}{}'", kEncryptedCondition, ToHex(EncryptKey(order.where)));
  if (!HasReadableKeys(order)) return;
  std::string packed;
  for (const std::string& key : order.keys) AppendNullable(packed, key);
  order.keys = {kEncryptedKeys + EncryptKey(packed)};
}

SnapshotRequest KeyCipher::Decrypted(SnapshotRequest order) {
  const auto decrypt = [this](const std::string& encrypted) {
    std::string plain = DecryptKey(encrypted);
    if (plain.empty()) {
      Fail(ErrorKind::kRefused,
           "its order was encrypted with the secret of another schema history; cancel the "
           "snapshot, and order it again");
    }
    return plain;
  };
  if (order.where.starts_with(kEncryptedCondition)) {
    const std::string rest = order.where.substr(kEncryptedCondition.size());
    order.where = decrypt(FromHex(rest.substr(0, rest.find('\''))).value_or(""));
  }
  if (HasEncryptedKeys(order)) {
    const std::string packed = decrypt(order.keys[0].substr(1));
    order.keys.clear();
    for (ByteReader in(packed); !in.empty();) order.keys.emplace_back(in.PackedBytes());
  }
  return order;
}

void KeyCipher::Encrypt(std::optional<SnapshotRequest>& order,
                        std::optional<SnapshotProgress>& progress) {
  if (!HasReadableValues(order, progress)) return;
  if (order) Encrypt(*order);
  if (!progress) return;
  progress->problem.clear();  // It may quote a statement with those values.
  if (!progress->last_key.empty()) progress->encrypted_key = EncryptKey(progress->last_key);
  progress->last_key.clear();
}

bool HasReadableValues(const std::optional<SnapshotRequest>& order,
                       const std::optional<SnapshotProgress>& progress) {
  if (progress && !progress->last_key.empty()) return true;
  if (!order) return progress && !progress->problem.empty();  // Of an order that was cancelled.
  return HasReadableCondition(*order) || HasReadableKeys(*order);
}

}  // namespace millrace::history
