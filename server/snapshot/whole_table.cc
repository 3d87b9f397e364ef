#include "server/snapshot/whole_table.h"

#include <algorithm>
#include <thread>

#include "base/sql_text.h"
#include "proto/exact.h"
#include "server/snapshot/images.h"
#include "server/snapshot/json_types.h"

namespace millrace::snapshot {
namespace {

using namespace std::chrono_literals;

// An open read keeps DDL on its table waiting, so the source ends one that idles for this long.
constexpr std::chrono::seconds kLongestIdleRead = 5s;
constexpr std::chrono::seconds kLongestBase = 1s;
constexpr std::chrono::milliseconds kBetweenReads = 20ms;
// The table is reported as too busy once both of these limits are passed.
constexpr std::chrono::seconds kPatience = 5s;
constexpr size_t kFewestReads = 4;
constexpr size_t kMostChangeBytes = size_t{16} << 20;
constexpr size_t kMostDoubtful = 200'000;
constexpr size_t kBytesOfAChange = 128;
constexpr size_t kEntryBytes = size_t{8} << 10;  // The usual size of a rows event.

// Throws kRefused for a table that shows other tables' rows, since replacing it would remove them.
bool HasConsistentReads(mysql::RowSession& session, const tsdb::Table& model) {
  const std::string engine = session.Value(
      fmt::format("(SELECT LOWER(engine) FROM information_schema.tables WHERE {} LIMIT 1)",
                  mysql::TableCondition(model.name)));
  if (engine == "mrg_myisam" || engine == "federated" || engine == "spider" ||
      engine == "connect") {
    Fail(ErrorKind::kRefused, "the engine {} keeps the rows of {} elsewhere; leave that table out",
         engine, model.name.ToString());
  }
  return engine == "innodb" && !model.mariadb.is_sequence;
}

std::vector<size_t> IdentityColumns(const tsdb::Table& model, const rows::RowLayout& layout) {
  using enum tsdb::ColumnType;
  std::vector<size_t> columns;
  for (size_t index = 0; index < model.columns.size(); ++index) {
    const tsdb::Column& column = model.columns[index];
    if (layout.Wants(index) && !column.is_generated && column.type != kFloat &&
        column.type != kDouble && (column.type < kJson || column.type > kVector))
      columns.push_back(index);
  }
  return columns;
}

binlog::TextChange Emptying(const KeyedTable& table) {
  const tsdb::Table& model = table.model();
  binlog::TextChange change{.type = binlog::ChangeType::kTruncate,
                            .is_ddl = true,
                            .sql = "TRUNCATE TABLE " + table.quoted_name(),
                            .default_database = model.name.database,
                            .database = model.name.database,
                            .table = model.name.table};
  change.props.emplace_back(exact::kReplaces, "true");
  if (model.has_primary_key()) change.props.emplace_back(exact::kHasPrimaryKey, "true");
  return change;
}

}  // namespace

WholeTable::WholeTable(mysql::RowSession& session, Task task)
    : task_(std::move(task)),
      server_uuid_(session.server_uuid()),
      has_consistent_reads_(HasConsistentReads(session, task_.table.model())),
      width_(WidthOf(task_.prepared->layout)),
      identity_(IdentityColumns(task_.table.model(), task_.prepared->layout)),
      identity_layout_(task_.prepared->layout.Identifying(identity_)),
      start_(HighMark::Take(session)) {}

void WholeTable::Observe(const rows::RowReader& event) {
  if (!read_ && !base_) return;
  if (event.layout().columns().size() != task_.table.model().columns.size()) return Spoil();
  const rows::RowLayout identifying = event.layout().Identifying(identity_);
  identities_.StartLike(event, identifying);
  values_.StartLike(event, event.layout());
  while (identities_.Next() && values_.Next()) {
    if (event.operation() != rows::RowOperation::kInsert)
      Note(identities_.before(), values_.before(), -1);
    if (event.operation() != rows::RowOperation::kDelete)
      Note(identities_.after(), values_.after(), 1);
  }
}

void WholeTable::Note(std::span<const rows::Cell> identity, std::span<const rows::Cell> image,
                      int count) {
  // A session can switch to minimal images, whatever the global setting is.
  if (image.size() != width_) return Spoil();
  if (task_.table.model().mariadb.is_sequence) {  // Each insert replaces its one row.
    logged_ = {{KeptImage(image), 1}};
    return;
  }
  const Group group = std::hash<std::string>()(KeptImage(identity));
  if (read_ && !read_->is_spoiled) {
    read_->doubtful.insert(group);
    if (read_->doubtful.size() > kMostDoubtful) Spoil();
  }
  if (!base_) return;
  const auto [change, is_new] = changes_.try_emplace({group, KeptImage(image)});
  change->second += count;
  if (is_new) change_bytes_ += change->first.second.size() + kBytesOfAChange;
  if (change_bytes_ > kMostChangeBytes) base_.reset();
}

void WholeTable::Spoil() {
  if (read_) read_->is_spoiled = true;
  base_.reset();
}

std::optional<std::chrono::milliseconds> WholeTable::TakeTurn(const Position& position) try {
  if (!read_) {
    if (!first_opened_ && !start_.IsReachedAt(position)) return kLongestIdleRead;
    if (Clock::now() < open_at_)
      return std::chrono::ceil<std::chrono::milliseconds>(open_at_ - Clock::now());
    Open(position);
  }
  if (has_consistent_reads_ &&
      Clock::now() - (base_ ? base_ : read_)->opened > kLongestIdleRead - 1s) {
    Fail(ErrorKind::kUnavailable,
         "{} is read at once, for which the stream must be within seconds of the source",
         task_.table.model().name.ToString());
  }
  if (!read_->high.IsReachedAt(position)) return kLongestIdleRead;
  if (!CanSettle()) {
    Retire();
    return kBetweenReads;
  }
  Settle();
  read_.reset();
  base_.reset();
  return std::nullopt;
} catch (const mysql::ServerError& error) {
  Fail(error.type(), "{}", mysql::WithoutValues(error));
}

void WholeTable::Open(const Position& position) {
  std::unique_ptr<mysql::RowSession> session =
      spare_ ? std::move(spare_) : std::make_unique<mysql::RowSession>(task_.source, task_.stop);
  session->RequireServer(server_uuid_);
  AwaitVisible(*session, position, task_.stop);
  Read read{.session = std::move(session), .opened = Clock::now()};
  first_opened_ = first_opened_.value_or(read.opened);
  ++reads_;
  logged_.clear();
  if (has_consistent_reads_) {
    read.session->Query(fmt::format("SET SESSION wait_timeout = {}", kLongestIdleRead.count()));
    read.session->Query("START TRANSACTION WITH CONSISTENT SNAPSHOT");
    // From here on, no DDL can give the name to another table.
    read.session->Query(fmt::format("SELECT 1 {} LIMIT 0", task_.table.From()));
  } else {
    AwaitUnlocked(*read.session);
    read.rows = Fetch(read, [](std::string_view /*row*/) { return true; });
  }
  read.high = HighMark::Take(*read.session);
  // The next read waits for as long as this one has held up the stream.
  open_at_ = Clock::now() + (Clock::now() - read.opened);
  read_ = std::move(read);
}

// MyISAM logs a concurrent insert just before it unlocks the table, and shows the row only then. If
// the table is still in use after this wait, that insert has had time to finish.
void WholeTable::AwaitUnlocked(mysql::RowSession& session) const {
  const tsdb::TableName& name = task_.table.model().name;
  const std::string query =
      fmt::format("SHOW OPEN TABLES FROM {} WHERE `Table` = {} AND In_use > 0",
                  QuoteName(name.database), QuoteText(name.table));
  for (const auto until = Clock::now() + 250ms;
       Clock::now() < until && !session.Query(query).empty();)
    std::this_thread::sleep_for(2ms);
}

bool WholeTable::CanSettle() const {
  return !read_->is_spoiled && std::ranges::all_of(read_->doubtful, [this](Group group) {
    return base_ && !base_->doubtful.contains(group);
  });
}

void WholeTable::Retire() {
  const Clock::time_point now = Clock::now();
  if (reads_ >= kFewestReads && now - *first_opened_ > kPatience) {
    Fail(ErrorKind::kUnavailable,
         "{} is read at once, and equal rows of it, or rows that cascade to it, change without a "
         "pause; it is tried again",
         task_.table.model().name.ToString());
  }
  open_at_ = std::max(open_at_, now + kBetweenReads);
  if (base_ && now - base_->opened > kLongestBase) base_.reset();
  if (!base_ && !read_->is_spoiled) {
    base_ = std::move(read_);
    changes_.clear();
    change_bytes_ = 0;
  } else {
    spare_ = std::move(read_->session);
    spare_->Query("ROLLBACK");
  }
  read_.reset();
}

void WholeTable::Settle() {
  if (!logged_.empty()) {
    selected_.emplace(task_.spool_folder);
    return;
  }
  if (read_->doubtful.empty()) {
    base_.reset();
    selected_ = read_->rows ? *std::move(read_->rows)
                            : Fetch(*read_, [](std::string_view /*row*/) { return true; });
    return;
  }
  // This session idles during the first fetch.
  read_->session->Query(fmt::format("SET SESSION wait_timeout = {}", mysql::kIdleSeconds));
  SpilledRecords earlier = Fetch(*base_, [this](std::string_view row) { return IsDoubtful(row); });
  base_.reset();
  selected_ = Fetch(*read_, [this](std::string_view row) { return !IsDoubtful(row); });
  std::map<std::string, int64_t> counts;
  for (const auto& [change, count] : changes_) {
    if (read_->doubtful.contains(change.first)) counts[change.second] += count;
  }
  earlier.ForEach([&](std::string_view row) {
    const auto found = counts.find(KeptImage(SelectedImage(values_, task_.prepared->layout, row)));
    if (found == counts.end() || found->second >= 0) return selected_->Append(row);
    ++found->second;
  });
  for (const auto& [image, count] : counts) {
    if (count > 0) logged_[image] = count;
    if (count < 0) {
      Fail(ErrorKind::kUnavailable,
           "the binlog removes a row from {} that a read did not show; it is tried again",
           task_.table.model().name.ToString());
    }
  }
}

SpilledRecords WholeTable::Fetch(Read& read,
                                 const std::function<bool(std::string_view row)>& keep) {
  SpilledRecords kept(task_.spool_folder);
  const auto take = [&](std::string_view row) {
    if (keep(row)) kept.Append(row);
  };
  if (read.rows) {
    read.rows->ForEach(take);
    return kept;
  }
  const rows::RowLayout& layout = task_.prepared->layout;
  JsonTypeColumn json(*read.session, task_.table, layout);
  for (bool is_whole = false; !is_whole;) {
    is_whole = true;
    kept = SpilledRecords(task_.spool_folder);
    read.session->Scan(
        fmt::format("{}{} {}", task_.table.Select(layout), json.Sql(), task_.table.From()),
        [&](std::string_view selected) {
          if (task_.is_interrupted()) Fail(ErrorKind::kUnavailable, "the read was interrupted");
          const std::optional<std::string_view> row = json.Rewrite(selected);
          is_whole &= row.has_value();
          if (is_whole) take(*row);
          return true;
        });
  }
  return kept;
}

bool WholeTable::IsDoubtful(std::string_view row) {
  const std::string identity = KeptImage(SelectedImage(identities_, identity_layout_, row));
  return read_->doubtful.contains(std::hash<std::string>()(identity));
}

uint64_t WholeTable::rows() const {
  uint64_t count = selected_->count();
  for (const auto& [image, copies] : logged_) count += copies;
  return count;
}

void WholeTable::Send(const binlog::EventPlace& place, binlog::ChangeSink& sink) {
  const rows::RowLayout& layout = task_.prepared->layout;
  if (!task_.table.model().mariadb.is_sequence) sink.Text(place, Emptying(task_.table));
  std::string run;
  const auto send_run = [&] {
    values_.StartSelected(layout, run);
    if (!run.empty()) sink.Rows(place, *task_.prepared, values_);
    run.clear();
  };
  selected_->ForEach([&](std::string_view row) {
    if (run.size() + row.size() > kEntryBytes) send_run();
    run += row;
  });
  send_run();
  for (const auto& [image, copies] : logged_) {
    for (uint64_t copy = 0; copy < copies; ++copy) {
      values_.StartKept(layout, rows::RowOperation::kInsert, image);
      sink.Rows(place, *task_.prepared, values_);
    }
  }
}

}  // namespace millrace::snapshot
