#include <deque>
#include <random>
#include <thread>

#include "server/stream/block_writer.h"
#include "server/stream/entry_buffer.h"
#include "tests/support/expect_error.h"

namespace millrace::stream {
namespace {

using namespace std::chrono_literals;
using testing::Fails;

constexpr const char* kUuid = "abababab-abab-abab-abab-abababababab";

GtidSet Through(uint64_t transaction) {
  GtidSet set;
  if (transaction > 0) set.Add(kUuid, 1, transaction);
  return set;
}

Cursor After(uint64_t transaction) {
  return {.position = {.gtids = Through(transaction),
                       .file = "f",
                       .offset = transaction,
                       .timestamp = static_cast<uint32_t>(1000 + transaction)},
          .schema_version = "v"};
}

std::string Joined(const Batch& batch) {
  std::string bytes;
  for (const std::string_view piece : batch.pieces) bytes += piece;
  return bytes;
}

// A writer and its buffer. Transactions are numbered from 1.
struct Pipe {
  explicit Pipe(const config::BufferSettings& settings = {}, Cursor start = After(0))
      : buffer(settings, std::move(start), [this] { return ++last_id; }),
        writer(settings, [this](Block block) {
          if (on_block) on_block(block);
          buffer.Append(std::move(block));
        }) {}

  // Returns the field, whose bytes tell it from its neighbours.
  std::string Write(size_t size, bool is_ddl = false) {
    std::string field(format::FieldSize(size), static_cast<char>('a' + entries++ % 26));
    field.copy(writer.Allocate(size, is_ddl), field.size());
    return field;
  }
  void Open() { writer.Open(binlog::Boundary(After(++transaction))); }
  void Reach() { writer.Reach(binlog::Boundary(After(transaction))); }

  std::string Publish(int count, size_t size = 1, bool is_ddl = false) {
    std::string fields;
    Open();
    for (int i = 0; i < count; ++i) fields += Write(size, is_ddl);
    Reach();
    writer.Flush();
    return fields;
  }

  bool HasRoom() { return buffer.WaitForRoom({}, 0ms); }
  uint64_t cursor() const { return buffer.cursor().position.offset; }

  int64_t last_id = 0;
  uint64_t transaction = 0;
  size_t entries = 0;
  std::function<void(const Block&)> on_block;
  EntryBuffer buffer;
  BlockWriter writer;
};

// What a buffer has to do, said with plain lists that forget nothing.
struct Model {
  struct Entry {
    std::string field;
    size_t size;
    bool is_ddl;
    uint64_t transaction;
  };

  size_t Bytes(size_t from, size_t to) const {
    size_t bytes = 0;
    for (size_t i = from; i < to; ++i) bytes += entries[i].size;
    return bytes;
  }
  bool HasRoom() const {
    return published - dropped < settings.entries &&
           Bytes(dropped, published) < settings.entries * settings.unit_bytes;
  }
  bool IsFull(size_t fetch) const {
    if (read == published) return false;
    if (!HasRoom()) return true;
    return settings.count_entries ? published - read >= fetch
                                  : Bytes(read, published) >= fetch * settings.unit_bytes;
  }
  std::string Take(size_t fetch) {
    std::string fields;
    for (const size_t first = read; read < published; fields += entries[read++].field) {
      if (read == first) continue;
      if (settings.isolate_ddl && (entries[first].is_ddl || entries[read].is_ddl)) break;
      if (settings.count_entries ? read - first >= fetch
                                 : Bytes(first, read) > fetch * settings.unit_bytes) {
        break;
      }
    }
    ever_read = std::max(ever_read, read);
    return fields;
  }
  uint64_t LastAcknowledged() const {
    return acked < entries.size() ? std::min(published_ends, entries[acked].transaction - 1)
                                  : published_ends;
  }

  config::BufferSettings settings;
  std::vector<Entry> entries;
  uint64_t ends = 0;  // Of transactions.
  uint64_t published_ends = 0;
  size_t published = 0;
  size_t acked = 0;
  size_t dropped = 0;
  size_t read = 0;
  size_t ever_read = 0;
};

void RunAgainstModel(uint32_t seed, size_t& releases) {
  std::mt19937 random(seed);
  Model model{.settings = {.entries = size_t{1} << random() % 7,
                           .unit_bytes = 40,
                           .count_entries = (seed & 1) != 0,
                           .isolate_ddl = (seed & 2) != 0}};
  Pipe pipe(model.settings);
  pipe.on_block = [&model](const Block& block) {
    EXPECT_LE(block.entries.size(), model.settings.entries);
    if (block.entries.size() > 1) {
      EXPECT_LE(model.Bytes(model.published, model.entries.size()),
                model.settings.entries * model.settings.unit_bytes);
    }
    model.published = model.entries.size();
    model.published_ends = model.ends;
  };
  struct Open {
    Batch batch;
    std::string fields;
    size_t end;
  };
  std::deque<Open> open;

  for (int step = 0; step < 600; ++step) {
    SCOPED_TRACE(step);
    const uint64_t choice = random() % 20;
    if (choice < 9 && pipe.transaction == model.ends) pipe.Open();
    if (choice < 6) {
      const size_t size = 1 + random() % (random() % 10 == 0 ? 3000 : 60);
      const bool is_ddl = random() % 6 == 0;
      std::string field = pipe.Write(size, is_ddl);
      model.entries.push_back({std::move(field), size, is_ddl, pipe.transaction});
    } else if (choice < 9) {
      pipe.Reach();
      ++model.ends;
    } else if (choice < 11) {
      pipe.writer.Flush();
      ASSERT_EQ(model.published, model.entries.size());
      ASSERT_EQ(model.published_ends, model.ends);
    } else if (choice < 15) {
      const auto fetch = static_cast<int32_t>(random() % 6);
      std::optional<Batch> batch =
          choice < 13 ? pipe.buffer.Get(fetch) : pipe.buffer.GetFull({fetch}, {});
      ASSERT_EQ(batch.has_value(), choice < 13 || model.IsFull(fetch));
      if (!batch) continue;
      std::string fields = model.Take(fetch);
      ASSERT_EQ(Joined(*batch), fields);
      ASSERT_EQ(batch->id, fields.empty() ? Batch::kEmpty : pipe.last_id);
      if (!fields.empty()) open.push_back({*std::move(batch), std::move(fields), model.read});
    } else if (choice < 17 && !open.empty() && (seed & 4) != 0) {
      if (!pipe.buffer.Release(open.front().batch.id)) continue;
      ++releases;
      model.dropped = open.front().end;
      open.pop_front();
    } else if (model.dropped != model.acked) {
      ASSERT_THROW(pipe.buffer.Ack(open.empty() ? 1 : open.front().batch.id), Error);
      ASSERT_THROW(pipe.buffer.Rollback(0), Error);
      pipe.buffer.AckReleased();
      model.acked = model.dropped;
    } else if (choice < 18 && !open.empty()) {
      pipe.buffer.Ack(open.front().batch.id);
      ASSERT_EQ(Joined(open.front().batch), open.front().fields) << "a batch owns its bytes";
      model.acked = model.dropped = open.front().end;
      open.pop_front();
    } else if (choice == 18) {
      pipe.buffer.Rollback(open.empty() || random() % 2 == 0 ? 0 : open.front().batch.id);
      model.read = model.acked;
      open.clear();
    } else if (const auto id = pipe.last_id + 1 - static_cast<int64_t>(random() % 4);
               id > 0 && (open.empty() || id != open.front().batch.id)) {
      ASSERT_THROW(pipe.buffer.Ack(id), Error);
      ASSERT_THROW(pipe.buffer.Rollback(id), Error);
    }

    ASSERT_EQ(pipe.HasRoom(), model.HasRoom());
    ASSERT_EQ(pipe.buffer.HasOpenBatch(), model.read != model.acked);
    ASSERT_EQ(pipe.buffer.Read().open_batches > open.size(), model.dropped != model.acked);
    ASSERT_EQ(pipe.buffer.Read().stats.acked.entries, model.acked);
    const Cursor cursor = pipe.buffer.cursor();
    ASSERT_EQ(cursor.position.offset, model.LastAcknowledged());
    ASSERT_EQ(cursor.position.gtids, Through(model.LastAcknowledged()));
    // It may name filtered transactions too, but none with an entry that was never handed out.
    const GtidSet delivered = cursor.delivered.value_or(*cursor.position.gtids);
    const uint64_t last = model.ever_read > 0 ? model.entries[model.ever_read - 1].transaction : 0;
    ASSERT_TRUE(Through(last).IsSubsetOf(delivered));
    if (model.ever_read < model.entries.size()) {
      const uint64_t next = model.entries[model.ever_read].transaction;
      ASSERT_EQ(delivered.Contains({kUuid, next}), next == last);
    }
  }
  EXPECT_GT(model.acked, 0);
}

TEST(EntryBuffer, AgreesWithAModelUnderRandomWritesGetsReleasesAcksAndRollbacks) {
  size_t releases = 0;
  for (uint32_t seed = 0; seed < 96; ++seed) {
    SCOPED_TRACE(seed);
    ASSERT_NO_FATAL_FAILURE(RunAgainstModel(seed, releases));
  }
  EXPECT_GT(releases, 1000);
}

TEST(EntryBuffer, ReleasedEntriesStayPendingAndAreLostToAClose) {
  Pipe pipe({.entries = 4, .count_entries = true});
  for (int transaction = 0; transaction < 4; ++transaction) pipe.Publish(1);
  for (int batch = 0; batch < 2; ++batch) ASSERT_TRUE(pipe.buffer.Release(pipe.buffer.Get(2).id));
  pipe.Publish(0);
  EXPECT_EQ(pipe.buffer.OldestPendingTime(), After(1).position.timestamp);
  EXPECT_EQ(pipe.buffer.DroppedPastCursor(), 4);
  pipe.buffer.Close();
  pipe.buffer.AckReleased();
  EXPECT_EQ(pipe.cursor(), 0);
  EXPECT_FALSE(pipe.buffer.HasOpenBatch());
}

TEST(EntryBuffer, KeepsABatchWhileThereIsRoomOrDeepInsideATransaction) {
  Pipe pipe({.entries = 8, .count_entries = true});
  pipe.Publish(3);
  const int64_t first = pipe.buffer.Get(3).id;
  EXPECT_FALSE(pipe.buffer.Release(first));
  pipe.Publish(20);
  EXPECT_TRUE(pipe.buffer.Release(first));
  EXPECT_TRUE(pipe.buffer.Release(pipe.buffer.Get(9).id));
  pipe.buffer.AckReleased();
  EXPECT_EQ(pipe.cursor(), 1);
  EXPECT_EQ(pipe.buffer.DroppedPastCursor(), 9);
  EXPECT_FALSE(pipe.buffer.Release(pipe.buffer.Get(1).id));
}

TEST(EntryBuffer, KeepsABatchThatIsManyBytesIntoItsTransaction) {
  Pipe pipe({.entries = 64, .unit_bytes = 10, .count_entries = true});
  pipe.Publish(3, 300);
  pipe.Publish(9, 300);
  pipe.buffer.Ack(pipe.buffer.Get(5).id);
  EXPECT_TRUE(pipe.buffer.Release(pipe.buffer.Get(1).id));
  pipe.buffer.AckReleased();
  EXPECT_FALSE(pipe.buffer.Release(pipe.buffer.Get(1).id));
}

TEST(EntryBuffer, MemsizeIsABudgetThatTheLastEntryOvershoots) {
  Pipe pipe({.unit_bytes = 100});
  pipe.Publish(9, 50);
  EXPECT_EQ(Joined(pipe.buffer.Get(0)).size(), 52);
  EXPECT_EQ(Joined(pipe.buffer.Get(-7)).size(), 52);
  EXPECT_EQ(Joined(pipe.buffer.Get(1)).size(), 3 * 52);
  EXPECT_EQ(Joined(pipe.buffer.Get(INT32_MAX)).size(), 4 * 52);
  EXPECT_EQ(pipe.buffer.Get(1).id, Batch::kEmpty);
}

TEST(EntryBuffer, ItemsizeCountsEntriesAndIsolatedDdlTravelsAlone) {
  Pipe pipe({.count_entries = true, .isolate_ddl = true});
  pipe.Publish(4);
  pipe.Publish(2, 1, /*is_ddl=*/true);
  pipe.Publish(2);
  for (const char* fields : {"aaabbbccc", "ddd", "eee", "fff", "ggghhh"}) {
    EXPECT_EQ(Joined(pipe.buffer.Get(3)), fields);
  }
}

TEST(EntryBuffer, RefusesAcksOutOfOrderInCanalsWords) {
  Pipe pipe;
  pipe.Publish(2);
  pipe.buffer.Get(0);
  pipe.buffer.Get(0);
  EXPECT_THAT([&] { pipe.buffer.Ack(2); },
              Fails(ErrorKind::kInvalid, "ack error, batchId:2 is not the firstly:1"));
  pipe.buffer.Rollback(1);
  EXPECT_THAT([&] { pipe.buffer.Ack(2); },
              Fails(ErrorKind::kInvalid, "ack error, batchId:2 is not exist"));
  EXPECT_THAT([&] { pipe.buffer.Rollback(1); },
              Fails(ErrorKind::kInvalid, "rollback error, batchId:1 is not exist"));
  EXPECT_EQ(pipe.cursor(), 0);
}

TEST(EntryBuffer, KeepsWhatAnEarlierRunDeliveredUntilTheCursorCoversIt) {
  Cursor start = After(0);
  start.delivered = Through(2);
  Pipe pipe({}, start);
  pipe.Publish(1);
  pipe.buffer.Ack(pipe.buffer.Get(1).id);
  EXPECT_EQ(pipe.buffer.cursor().delivered, Through(2));
  pipe.Publish(0);
  EXPECT_EQ(pipe.buffer.cursor(), After(2));
}

TEST(EntryBuffer, DeliveredGoesBeyondACursorThatXaHoldsBack) {
  Pipe pipe;
  Cursor held = After(1);
  held.acknowledged = After(5).position;
  pipe.writer.Open(binlog::Boundary(held));
  pipe.Write(1);
  pipe.writer.Reach(binlog::Boundary(held));
  pipe.writer.Flush();
  pipe.buffer.Ack(pipe.buffer.Get(1).id);
  held.delivered = Through(5);
  EXPECT_EQ(pipe.buffer.cursor(), held);
}

TEST(EntryBuffer, WakesAWaitingGetOnceWhenItIsFullOrSuperseded) {
  Pipe pipe({.count_entries = true});
  std::vector<bool> calls;
  auto wake = std::make_shared<EntryBuffer::Wake>([&](bool gone) { calls.push_back(gone); });
  ASSERT_FALSE(pipe.buffer.GetFull({3}, wake));
  pipe.Publish(2);
  EXPECT_TRUE(pipe.buffer.HasWaitingGet());
  EXPECT_TRUE(calls.empty());
  pipe.Publish(1);
  pipe.Publish(1);
  EXPECT_EQ(calls, std::vector{false});

  ASSERT_FALSE(pipe.buffer.GetFull({9}, wake));
  pipe.buffer.Rollback(0);
  EXPECT_EQ(calls, (std::vector{false, true}));

  ASSERT_FALSE(pipe.buffer.GetFull({9}, wake));
  wake.reset();
  EXPECT_FALSE(pipe.buffer.HasWaitingGet());
  pipe.Publish(9);
  EXPECT_EQ(calls.size(), 2);
}

TEST(EntryBuffer, AParkedGetTakesNothingAndIsWokenOnce) {
  Pipe pipe({.count_entries = true});
  const std::string fields = pipe.Publish(2);
  std::vector<bool> calls;
  const auto wake = std::make_shared<EntryBuffer::Wake>([&](bool gone) { calls.push_back(gone); });
  pipe.buffer.Park({1}, wake);
  EXPECT_TRUE(pipe.buffer.HasWaitingGet());
  EXPECT_FALSE(pipe.buffer.HasOpenBatch());
  EXPECT_TRUE(calls.empty());
  pipe.buffer.WakeAll();
  pipe.buffer.WakeAll();
  EXPECT_EQ(calls, std::vector{false});
  EXPECT_EQ(Joined(pipe.buffer.Get(2)), fields);

  pipe.buffer.Park({1}, wake);
  pipe.buffer.Close();
  EXPECT_EQ(calls, (std::vector{false, true}));
}

TEST(EntryBuffer, WakeAllReachesGetsThatAreNotFullAndLetsThemAskAgain) {
  Pipe pipe;
  int calls = 0;
  std::shared_ptr<EntryBuffer::Wake> wake;
  wake = std::make_shared<EntryBuffer::Wake>([&](bool /*gone*/) {
    ++calls;
    EXPECT_FALSE(pipe.buffer.GetFull({9}, wake));
  });
  ASSERT_FALSE(pipe.buffer.GetFull({9}, wake));
  pipe.buffer.Park({9}, std::make_shared<EntryBuffer::Wake>());  // Its client has gone.
  pipe.buffer.WakeAll();
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(pipe.buffer.HasWaitingGet());
}

TEST(EntryBuffer, TheOldestPendingTimeIsOfTheFirstTransactionNotAcknowledged) {
  Pipe pipe({.count_entries = true});
  EXPECT_EQ(pipe.buffer.OldestPendingTime(), std::nullopt);
  pipe.Publish(0);
  EXPECT_EQ(pipe.buffer.OldestPendingTime(), std::nullopt);
  pipe.Publish(2);
  pipe.Publish(0);
  pipe.Publish(1);
  pipe.Open();
  pipe.Write(1);
  pipe.writer.Flush();
  for (const uint32_t transaction : {2, 2, 4, 5}) {
    const Batch batch = pipe.buffer.Get(1);
    EXPECT_EQ(pipe.buffer.OldestPendingTime(), After(transaction).position.timestamp);
    pipe.buffer.Ack(batch.id);
  }
  EXPECT_EQ(pipe.buffer.OldestPendingTime(), std::nullopt);
}

TEST(EntryBuffer, ABlockedStreamGivesWhatItHasAndThenTheReason) {
  Pipe pipe;
  const std::string fields = pipe.Publish(2);
  bool woken = false;
  const auto wake = std::make_shared<EntryBuffer::Wake>([&](bool gone) { woken = !gone; });
  ASSERT_FALSE(pipe.buffer.GetFull({100}, wake));
  pipe.buffer.SetBlocked("purged");
  EXPECT_TRUE(woken);
  EXPECT_EQ(Joined(pipe.buffer.GetFull({100}, wake).value()), fields);
  EXPECT_THAT([&] { pipe.buffer.Get(1); }, Fails(ErrorKind::kRefused, "purged"));
  pipe.buffer.SetBlocked(std::nullopt);
  EXPECT_EQ(pipe.buffer.Get(1).id, Batch::kEmpty);
}

TEST(EntryBuffer, OnceClosedNothingMovesItsCursor) {
  Pipe pipe;
  pipe.Publish(1);
  pipe.buffer.Ack(pipe.buffer.Get(1).id);
  const std::string fields = pipe.Publish(1);
  const Batch batch = pipe.buffer.Get(1);
  pipe.buffer.Close();
  EXPECT_THROW(pipe.buffer.Ack(batch.id), Error);
  pipe.Publish(0);
  pipe.Publish(1);
  EXPECT_EQ(pipe.buffer.GetFull({1}, {}).value().id, Batch::kEmpty);
  EXPECT_EQ(pipe.cursor(), 1);
  EXPECT_EQ(Joined(batch), fields);
}

TEST(EntryBuffer, AReaderThatWaitsForRoomGoesOnAtAnAckAndEndsAtAStop) {
  Pipe pipe({.entries = 4});
  std::string written;
  std::jthread reader([&](const std::stop_token& stop) {
    while (pipe.buffer.WaitForRoom(stop, 1h) && !stop.stop_requested()) written += pipe.Publish(3);
  });
  std::string received;
  while (received.size() < 600) {
    const Batch batch = pipe.buffer.Get(0);
    if (batch.id == Batch::kEmpty) {
      std::this_thread::yield();
      continue;
    }
    received += Joined(batch);
    pipe.buffer.Ack(batch.id);
  }
  reader.request_stop();
  reader.join();
  EXPECT_TRUE(written.starts_with(received));
  EXPECT_LT(written.size() - received.size(), (4 + 3) * 3);
}

TEST(BlockWriter, AbandonsOnlyTheUnfinishedTransaction) {
  Pipe pipe;
  pipe.Open();
  const std::string kept = pipe.Write(10);
  pipe.Reach();
  pipe.Open();
  pipe.Write(20);
  pipe.Write(300);
  pipe.writer.Abandon();
  pipe.writer.Flush();
  const Batch batch = pipe.buffer.Get(100);
  EXPECT_EQ(Joined(batch), kept);
  pipe.buffer.Ack(batch.id);
  EXPECT_EQ(pipe.buffer.cursor(), After(1));
}

TEST(BlockWriter, FilteredTrafficTakesOneMark) {
  Pipe pipe;
  size_t marks = 0;
  pipe.on_block = [&](const Block& block) { marks += block.marks.size(); };
  for (pipe.transaction = 1; pipe.transaction <= 1000; ++pipe.transaction) pipe.Reach();
  pipe.writer.Flush();
  EXPECT_EQ(marks, 1);
  EXPECT_EQ(pipe.cursor(), 1000);
}

}  // namespace
}  // namespace millrace::stream
