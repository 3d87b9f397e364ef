#pragma once

#include <optional>
#include <string>

#include "proto/snapshot.h"
#include "tsdb/history_store.h"

namespace millrace::history {

// KeyCipher encrypts the row values that snapshots and repairs keep in the cursor store. Each user
// makes its own, for one thread at a time. The secret is random and lives in the schema history's
// store. The first call that needs it reads it, and throws what the store throws, or kCorrupt.
class KeyCipher {
 public:
  // `store` must outlive this object.
  KeyCipher(tsdb::HistoryStore& store, std::string destination)
      : store_(&store), destination_(std::move(destination)) {}

  // Call this when a history moves to another store or key.
  static void CopySecret(tsdb::HistoryStore& from, tsdb::HistoryStore& to,
                         const std::string& from_destination, const std::string& to_destination);

  void Prepare() { Secret(); }  // Reads the secret now, so that no later call waits for it.

  // An empty key stays empty. A key that another secret has encrypted decrypts as empty, so the
  // snapshot of its table starts over.
  std::string EncryptKey(const std::string& key);
  std::string DecryptKey(const std::string& encrypted);
  // A digest from which nobody without the secret can guess the key.
  std::string DigestOf(const std::string& key);

  // Encrypts the condition and the keys, unless they already are. An older release fails on both,
  // so it stalls the request instead of sending the wrong rows.
  void Encrypt(SnapshotRequest& request);
  // Throws kRefused if another secret has encrypted the request.
  SnapshotRequest Decrypted(SnapshotRequest request);
  // Encrypts or removes the values that an older release has stored in plain text for a consumer.
  void Encrypt(std::optional<SnapshotRequest>& request, std::optional<SnapshotProgress>& progress);

 private:
  const std::string& Secret();

  tsdb::HistoryStore* store_;
  std::string destination_;
  std::string secret_;
};

// Whether KeyCipher::Encrypt has anything to do for this consumer.
bool HasReadableValues(const std::optional<SnapshotRequest>& request,
                       const std::optional<SnapshotProgress>& progress);

}  // namespace millrace::history
