#include "server/verify/target_position.h"

#include <algorithm>
#include <thread>

#include "base/backoff.h"
#include "base/error.h"
#include "base/text.h"
#include "proto/exact.h"
#include "server/apply/records/record_tables.h"
#include "server/snapshot/watermarks.h"

namespace millrace::verify {
namespace {

// A gap in apply's records is a transaction under way, unless a moved cursor has left it for good.
constexpr std::chrono::seconds kGapPatience{2};

// Returns the last number of each "uuid" and "uuid:tag".
std::map<std::string, uint64_t> EndsOf(const GtidSet& gtids) {
  std::map<std::string, uint64_t> ends;
  const std::string text = gtids.ToString();
  for (const std::string_view of_uuid : SplitList(text, ',')) {
    const std::vector<std::string_view> parts = SplitList(of_uuid, ':');
    std::string origin(parts.at(0));
    for (size_t at = 1; at < parts.size(); ++at) {
      if (const uint64_t last = NumberOrZero(parts[at].substr(parts[at].find('-') + 1))) {
        ends[origin] = last;
      } else {
        origin = fmt::format("{}:{}", parts[0], parts[at]);
      }
    }
  }
  return ends;
}

}  // namespace

// A record is named DESTINATION/CLIENT-ID. In format 1, an applier that chose its own id is named
// by its destination alone, and later formats keep that as a second name. A destination that has no
// record of exactly its name stands for all of its records.
std::set<std::string> RecordsNamed(const Rows& appliers, const std::string& applier) {
  std::set<std::string> names;
  for (const auto& row : appliers) {
    const std::string& name = row.at(0);
    const std::string id = "/" + row.at(1);
    const std::string full_name = name.ends_with(id) ? name : name + id;
    const std::string& recorded = row.at(2) == "1" ? name : full_name;
    if (applier == name) return {recorded};
    if (applier == full_name || applier + id == full_name) names.insert(recorded);
  }
  return names;
}

Progress ProgressOf(const Rows& records, const std::string& source_uuid, const SourceMark& first,
                    const SourceMark& mark) {
  std::map<std::string, apply::AppliedSet> appliers;
  for (const auto& row : records) {
    const std::string& origin = row.at(1);
    appliers[row[0]].Add(
        {origin.starts_with(exact::kFileOrigin) ? origin.substr(0, origin.rfind('@')) : origin,
         NumberOrZero(row.at(2)), NumberOrZero(row.at(3))});
  }
  const std::string own_files = fmt::format("{}{}/", exact::kFileOrigin, source_uuid);
  Progress progress;
  for (const auto& [applier, applied] : appliers) {
    std::map<std::string, uint64_t> reached;
    for (const apply::Range& range : applied.ranges()) {
      const auto end = mark.ends.find(range.origin);
      if (end == mark.ends.end() && !range.origin.starts_with(own_files)) continue;
      const auto [last, is_first] = reached.try_emplace(range.origin);
      if (!is_first && (end == mark.ends.end() || last->second < end->second))
        progress.gaps.insert(fmt::format("{}:{} of {}", range.origin, last->second + 1, applier));
      last->second = range.last;
    }
    if (reached.empty()) continue;
    progress.is_of_source = true;
    for (const auto& [origin, number] : mark.ends) {
      // An origin that has no record, and that nothing writes to, ended before the applier began.
      const auto at_first = first.ends.find(origin);
      const bool is_live = origin.starts_with(source_uuid) || origin.starts_with(own_files) ||
                           at_first == first.ends.end() || at_first->second != number;
      const auto last = reached.find(origin);
      if (last == reached.end() ? is_live : last->second < number)
        progress.behind = "the applier " + applier;
    }
  }
  if (!progress.is_of_source) progress.behind = "`millrace apply`";
  return progress;
}

std::optional<std::string> WaitPolicy::Decide(const Progress& progress,
                                              std::chrono::nanoseconds waited, bool by_records) {
  gave_up = !progress.behind.empty() && (gave_up || waited >= patience);
  if (gave_up) {
    return fmt::format(
        "{} did not show the source's position within {} s{}", progress.behind, patience.count(),
        by_records
            ? "; it records transactions that were filtered out only with the next that it gets"
            : "");
  }
  if (!progress.behind.empty()) return std::nullopt;
  if (progress.gaps.empty()) return "";
  if (waited >= kGapPatience) lasting_gaps = progress.gaps;
  if (!std::ranges::includes(lasting_gaps, progress.gaps)) return std::nullopt;
  return "the records of `millrace apply` have a gap at " + *progress.gaps.begin();
}

TargetPosition::TargetPosition(mysql::RowSession& source, mysql::RowSession& target,
                               bool same_server, const std::string& applier,
                               std::chrono::seconds patience)
    : source_(source), target_(target), policy_{patience}, first_(Present()) {
  const bool has_records = apply::HasRecordTable(target_, "applied");
  if (has_records && !applier.empty()) {
    appliers_ = RecordsNamed(
        target_.Query("SELECT name, client_id, format FROM millrace_apply.appliers"), applier);
  }
  if (!applier.empty() && appliers_.empty()) {
    Fail(ErrorKind::kInvalid,
         "--applier is no name that `millrace apply --status` lists for the target");
  }
  const GtidSet executed = GtidSet::Parse(first_.gtids);
  const bool replicates = !same_server && source_.mariadb() == target_.mariadb() &&
                          executed.Minus(Replicated()) != executed;
  // A target that was filled from a dump has the source's GTIDs too.
  if (has_records && (!replicates || !applier.empty() || ReadRecords(first_).is_of_source)) {
    method_ = "apply";
  } else if (replicates) {
    method_ = "replica";
  }
}

SourceMark TargetPosition::Present() {
  SourceMark mark;
  if (source_.mariadb()) {
    mark.gtids = source_.Value("@@gtid_binlog_pos");
    for (const Gtid& gtid : ParseMariaDbGtids(mark.gtids))
      mark.ends[fmt::format("domain:{}", gtid.mariadb->domain)] = gtid.number;
  } else if (source_.Value("@@GLOBAL.gtid_mode") == "ON") {
    mark.gtids = source_.Value("@@GLOBAL.gtid_executed");
    mark.ends = EndsOf(GtidSet::Parse(mark.gtids));
  } else if (source_.Value("@@log_bin") == "1") {
    const Position end = snapshot::HighMark::Take(source_).end;
    mark.ends[fmt::format("{}{}/{}", exact::kFileOrigin, source_.server_uuid(), end.file)] =
        end.offset;
  }
  return mark;
}

GtidSet TargetPosition::Replicated() {
  return GtidSet::Parse(
      target_.Value(target_.mariadb() ? "@@gtid_slave_pos" : "@@GLOBAL.gtid_executed"));
}

Progress TargetPosition::ReadReplica(const SourceMark& mark) {
  return {.behind = GtidSet::Parse(mark.gtids).IsSubsetOf(Replicated()) ? "" : "the replica"};
}

Progress TargetPosition::ReadRecords(const SourceMark& mark) {
  Rows records = target_.Query("SELECT applier, origin, first, last FROM millrace_apply.applied");
  if (!appliers_.empty())
    std::erase_if(records, [this](const auto& row) { return !appliers_.contains(row.at(0)); });
  return ProgressOf(records, source_.server_uuid(), first_, mark);
}

std::string TargetPosition::AwaitPresent() {
  if (method_ == "none")
    return "the target shows no records of `millrace apply`, and is no replica with GTIDs";
  const bool by_records = method_ == "apply";
  const SourceMark mark = Present();
  const auto began = std::chrono::steady_clock::now();
  Backoff pause(std::chrono::milliseconds(1), std::chrono::milliseconds(100));
  while (true) {
    const Progress progress = by_records ? ReadRecords(mark) : ReadReplica(mark);
    const auto waited = std::chrono::steady_clock::now() - began;
    if (const auto answer = policy_.Decide(progress, waited, by_records)) return *answer;
    std::this_thread::sleep_for(pause.Next());
  }
}

}  // namespace millrace::verify
