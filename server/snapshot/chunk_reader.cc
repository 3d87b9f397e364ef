#include "server/snapshot/chunk_reader.h"

#include <algorithm>
#include <set>

#include "base/byte_reader.h"
#include "base/text.h"
#include "base/threads.h"
#include "server/snapshot/images.h"

namespace millrace::snapshot {
namespace {

constexpr size_t kUsualChunkBytes = size_t{512} << 10;
constexpr size_t kMostChunkBytes = size_t{4} << 20;  // One row may exceed it.
constexpr size_t kMostChunkRows = 8192;
constexpr size_t kChunksAhead = 2;
// A statement scans at most this many rows, however few of them match the condition.
constexpr size_t kMostRowsScanned = 20'000;
constexpr size_t kKeysAtOnce = 100;

}  // namespace

ChunkReader::ChunkReader(mysql::RowSession& session, Task task, Position low)
    : session_(session),
      task_(std::move(task)),
      select_(task_.table.Select(task_.layout)),
      last_key_(task_.after_key),
      low_(std::move(low)) {
  thread_ = StartThread([this](const std::stop_token& stop) { Run(stop); });
}

void ChunkReader::RaiseLow(Position position, uint64_t changes) {
  const MutexLock lock(mutex_);
  low_ = std::move(position);
  low_changes_ = changes;
}

const Chunk* ChunkReader::Front() const {
  const MutexLock lock(mutex_);
  return chunks_.empty() ? nullptr : &chunks_.front();
}

void ChunkReader::Pop() {
  const MutexLock lock(mutex_);
  chunks_.pop_front();
  room_.notify_all();
}

void ChunkReader::Run(const std::stop_token& stop) {
  for (bool goes_on = true; goes_on;) {
    const auto began = std::chrono::steady_clock::now();
    Chunk chunk = Read(stop);
    goes_on = !chunk.is_last && chunk.failure.empty();
    const uint64_t rate = task_.request.rate;
    const std::chrono::microseconds due(rate == 0 ? 0 : chunk.ends.size() * 1'000'000 / rate);
    MutexLock lock(mutex_);
    room_.wait_until(lock, stop, began + due, [] { return false; });
    chunks_.push_back(std::move(chunk));
    task_.on_chunk();
    if (!room_.wait(lock, stop,
                    [this]() REQUIRES(mutex_) { return chunks_.size() < kChunksAhead; }) ||
        stop.stop_requested())
      return;
  }
}

Chunk ChunkReader::Read(const std::stop_token& stop) {
  Chunk chunk;
  try {
    MutexLock lock(mutex_);
    const Position low = low_;
    chunk.low = low_changes_;
    lock.unlock();
    const std::optional<uint64_t> visible = std::exchange(visible_, chunk.low);
    if (visible != chunk.low) AwaitVisible(session_, low, stop);
    if (!visible) ConfirmKey();
    task_.request.repaired ? ReadKeys(chunk) : ReadRange(chunk);
    RewriteJsonColumns(session_, task_.table, task_.layout, chunk);
    chunk.last_key = last_key_;
  } catch (const mysql::ServerError& error) {
    chunk = {.failure = mysql::WithoutValues(error)};
  } catch (const std::exception& failure) {
    chunk = {.failure = failure.what()};
  }
  try {
    chunk.high = HighMark::Take(session_);
  } catch (const std::exception& failure) {
    if (chunk.failure.empty()) chunk = {.failure = failure.what()};
  }
  return chunk;
}

// When the key was first read, DDL that the stream had passed may not have been visible yet.
void ChunkReader::ConfirmKey() {
  const tsdb::Table& model = task_.table.model();
  if (KeyedTable(session_, std::make_shared<tsdb::Table>(model)).signature() !=
      task_.table.signature())
    Fail(ErrorKind::kUnavailable, "the key of {} has just changed", model.name.ToString());
}

// Returns false if it left rows out because the chunk was full.
bool ChunkReader::Fetch(const std::string& clauses, Chunk& chunk) {
  bool is_whole = true;
  chunk.rows.reserve(kUsualChunkBytes + kUsualChunkBytes / 4);
  session_.Scan(fmt::format("{} {} WHERE {}", select_, task_.table.From(), clauses),
                [&](std::string_view row) {
                  is_whole = chunk.rows.size() < kMostChunkBytes;
                  if (is_whole) chunk.Append(row);
                  return is_whole;
                });
  return is_whole;
}

void ChunkReader::ReadRange(Chunk& chunk) {
  const KeyedTable& table = task_.table;
  const SnapshotRequest& request = task_.request;
  if (request.rate != 0) limit_ = std::min<size_t>(limit_, request.rate / 10 + 1);
  std::string condition = table.After(last_key_);
  std::string bound;
  if (!request.where.empty()) {
    session_.Scan(fmt::format("{} {} WHERE {} {} LIMIT {}, 1", table.SelectKey(), table.From(),
                              condition, table.OrderBy(), kMostRowsScanned),
                  [&bound](std::string_view key) { return !bound.assign(key).empty(); });
    condition += fmt::format(" AND {} AND ({}\n)", table.UpTo(bound), request.where);
  }
  const bool is_whole =
      Fetch(fmt::format("{} {} LIMIT {}", condition, table.OrderBy(), limit_), chunk);
  const size_t count = chunk.ends.size();
  const bool is_exhausted = is_whole && count < limit_;
  chunk.is_last = is_exhausted && bound.empty();
  const std::string reached = is_exhausted ? bound : table.KeyOf(chunk.Row(count - 1));
  if (!chunk.is_last && reached == last_key_)
    Fail(ErrorKind::kRefused, "the source does not order {} as it compares its keys",
         table.model().name.ToString());
  last_key_ = reached;
  if (count > 0)
    limit_ = std::clamp<size_t>(kUsualChunkBytes * count / chunk.rows.size(), 1,
                                std::min(kMostChunkRows, 4 * limit_));
}

// The request's keys are sorted, so the last key that was read tells where to resume.
void ChunkReader::ReadKeys(Chunk& chunk) {
  const KeyedTable& table = task_.table;
  const std::vector<std::string>& all = task_.request.keys;
  const auto first = last_key_.empty() ? all.begin() : std::ranges::upper_bound(all, last_key_);
  std::span<const std::string> keys(first, std::min<size_t>(kKeysAtOnce, all.end() - first));
  for (; !keys.empty(); keys = keys.first(keys.size() / 2)) {
    std::vector<std::string> conditions;
    for (const std::string& key : keys) conditions.push_back(table.Equals(key));
    if (Fetch(Join(conditions, " OR "), chunk)) break;
    chunk = {.low = chunk.low};
  }
  // The source may spell a number in another way than the request does, as with ZEROFILL.
  const rows::RowLayout key_layout = task_.layout.Identifying(table.key());
  rows::RowReader reader;
  const auto identity_of = [&](std::string_view row) {
    return KeptImage(SelectedImage(reader, key_layout, row));
  };
  std::set<std::string> found;
  for (size_t row = 0; row < chunk.ends.size(); ++row) found.insert(identity_of(chunk.Row(row)));
  for (const std::string& key : keys) {
    last_key_ = key;
    const auto parts = mysql::ValuesOf(key);
    std::vector<std::optional<std::string_view>> values(table.model().columns.size());
    for (size_t part = 0; part < parts.size(); ++part) values[table.key()[part]] = parts[part];
    std::string row;
    for (const auto& value : values) AppendNullable(row, value);
    if (!found.contains(identity_of(row))) chunk.absent.push_back(std::move(row));
  }
  chunk.is_last = first + std::ssize(keys) == all.end();
}

}  // namespace millrace::snapshot
