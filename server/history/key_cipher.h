#pragma once

#include <optional>
#include <string>

#include "proto/snapshot.h"
#include "tsdb/history_store.h"

namespace millrace::history {

// Keeps the row values of snapshots and repairs unreadable in the cursor store. Its secret is
// random and lives in the schema history's store, which is asked at the first need; any call may
// then throw what the store does. For one thread at a time.
class KeyCipher {
 public:
  // `store` must outlive it.
  KeyCipher(tsdb::HistoryStore& store, std::string destination)
      : store_(&store), destination_(std::move(destination)) {}

  // For a history that moves to another store.
  static void CopySecret(tsdb::HistoryStore& from, tsdb::HistoryStore& to,
                         const std::string& from_destination, const std::string& to_destination);

  void Prepare() { Secret(); }  // No later call asks the store.

  // An empty key stays empty. So does one that another secret has encrypted: its table starts over.
  std::string EncryptKey(const std::string& key);
  std::string DecryptKey(const std::string& encrypted);

  // Encrypts the condition and the keys, unless that is done. A release that cannot decrypt them
  // fails on each, and so holds the order up where it would otherwise send the wrong rows.
  void Encrypt(SnapshotRequest& order);
  // Throws kRefused if another secret has encrypted it.
  SnapshotRequest Decrypted(SnapshotRequest order);
  // Makes unreadable what an older release has stored of one consumer.
  void Encrypt(std::optional<SnapshotRequest>& order, std::optional<SnapshotProgress>& progress);

 private:
  const std::string& Secret();

  tsdb::HistoryStore* store_;
  std::string destination_;
  std::string secret_;
};

// Whether KeyCipher::Encrypt has anything to do for this consumer.
bool HasReadableValues(const std::optional<SnapshotRequest>& order,
                       const std::optional<SnapshotProgress>& progress);

}  // namespace millrace::history
