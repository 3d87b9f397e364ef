#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "coordinator/meta_file.h"
#include "server/destination/upkeep.h"
#include "server/stream/stream.h"

namespace millrace::destination {

// The options that a destination's settings give. Throws kInvalid for a bad filter or time zone.
binlog::DecodeOptions OptionsOf(const config::DestinationSettings& settings);

// One named source with its consumers. It starts by itself, trying until it can, and writes the
// cursors every flush period. Any thread may call.
class Destination {
 public:
  // Throws kInvalid for bad settings, and kUnavailable if the data folder cannot be had.
  explicit Destination(config::DestinationSettings settings);
  ~Destination() { Stop(); }

  // These two block; their changes are durable when they return.
  void Subscribe(int16_t client_id, const std::string& filter);
  void Unsubscribe(int16_t client_id);

  // These two never block. RequireFeed counts as a sign of life.
  std::shared_ptr<stream::Feed> FindFeed(int16_t client_id);     // Null if it never subscribed.
  std::shared_ptr<stream::Feed> RequireFeed(int16_t client_id);  // Throws unless it is subscribed.

  std::optional<size_t> DriftedTables();

  void RequestStop() { stop_.request_stop(); }
  // Writes the cursors a last time, waits for all threads and frees the data folder. False if the
  // cursors could not be written.
  bool Stop();

 private:
  struct Consumer {
    bool subscribed = true;
    std::shared_ptr<stream::Feed> feed;
  };

  void Supervise();
  void Load();
  void EnsureStarted();
  void RefuseUselessFilter(const std::string& filter);
  Cursor FirstCursorOf(int16_t client_id);
  void StartStream(int16_t client_id, const coordinator::ConsumerRecord& record, bool active);
  void SetSubscribed(int16_t client_id, bool subscribed);
  using Change = std::function<void(coordinator::DestinationRecord&)>;
  // Stores the current cursors together with a change. If that fails, the change is not made.
  // Gives nothing if an operator's edit has to be taken in first.
  std::optional<coordinator::DestinationRecord> TrySave(const Change& change = {});
  // These two take edits in. The first is for the holder of `change_mutex_`, the second for others.
  coordinator::DestinationRecord Save(const Change& change = {});
  coordinator::DestinationRecord Flush();
  void TakeEdits();

  const config::DestinationSettings settings_;
  std::stop_source stop_;

  // Held for a whole start, subscribe or stop. Taken first.
  std::mutex change_mutex_;
  binlog::DecodeOptions options_;
  std::optional<coordinator::FolderLock> folder_lock_;
  std::optional<history::Archive> archive_;
  std::map<int16_t, std::unique_ptr<stream::Stream>> streams_;
  stream::EntryBuffer::NextBatchId next_batch_id_;
  bool loaded_ = false;
  std::atomic<bool> started_ = false;

  std::mutex save_mutex_;  // Taken second.
  coordinator::MetaFile meta_file_;
  coordinator::DestinationRecord saved_;

  std::mutex mutex_;  // Never held for long.
  std::map<int16_t, Consumer> consumers_;
  std::string start_failure_;
  std::unique_ptr<Upkeep> upkeep_;

  std::thread supervisor_;
};

}  // namespace millrace::destination
