#include "server/format/record_encoder.h"

#include "proto/exact.h"
#include "server/format/row_keys.h"

namespace millrace::format {
namespace {

struct RecordHead {
  uint32_t partition;
  uint32_t partitions;
  uint32_t topic_size;
  bool is_loaded;
};

}  // namespace

BufferedRecord BufferedRecord::Parse(std::string_view entry) {
  RecordHead head{};
  std::memcpy(&head, entry.data(), sizeof head);
  return {entry.substr(sizeof head, head.topic_size), head.partition,
          entry.substr(sizeof head + head.topic_size), head.partitions, head.is_loaded};
}

// A minimal after image may lack the hashed columns, which then come from the before image.
uint32_t RecordEncoder::Target::PartitionOf(const rows::RowReader& row) const {
  if (!route.by_row) return route.OfAllRows();
  int32_t hash = *route.seed;
  for (const rows::Cell& cell : row.after()) {
    if (const auto& hasher = hashers[cell.column]) hash ^= (*hasher)(cell.text);
  }
  for (const rows::Cell& cell : row.before()) {
    const auto& hasher = hashers[cell.column];
    if (hasher && !std::ranges::binary_search(row.after(), cell.column, {}, &rows::Cell::column))
      hash ^= (*hasher)(cell.text);
  }
  return route.PartitionOf(hash);
}

RecordEncoder::Target RecordEncoder::TargetOf(const std::string& database,
                                              const std::string& table) const {
  Route route = setup_.route_of(database, table);
  SizeLimits::OfTopic limit = setup_.limits.Of(route.topic);
  return {std::move(route), std::move(limit)};
}

RecordEncoder::Target RecordEncoder::TargetOf(const rows::RowLayout& layout) const {
  Target target = TargetOf(layout.name().database, layout.name().table);
  const Route& route = target.route;
  if (!route.by_row) return target;
  for (const rows::OutputColumn& column : layout.columns()) {
    target.hashers.emplace_back();
    if (route.Hashes(column.name, column.is_key)) target.hashers.back().emplace(column.mysql_type);
  }
  return target;
}

std::vector<uint32_t> RecordEncoder::PartitionsOf(const Route& route,
                                                  const binlog::TextChange& change) {
  const auto has = [&change](std::string_view name) {
    return std::ranges::any_of(change.props,
                               [name](const auto& prop) { return prop.first == name; });
  };
  if (!has(exact::kReplaces)) return {route.of_statements};
  if (!route.by_row || (route.columns.empty() && !has(exact::kHasPrimaryKey)))
    return {route.OfAllRows()};
  std::vector<uint32_t> all(route.partitions);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

char* RecordEncoder::Allocate(const Target& target, uint32_t partition, size_t size, size_t rows,
                              bool is_loaded) {
  const std::string& topic = target.route.topic;
  const RecordHead head{partition, target.route.partitions, static_cast<uint32_t>(topic.size()),
                        is_loaded};
  size += sizeof head + topic.size();
  char* out = PutFieldHead(output_.Allocate(size, false), 1, size);
  output_.CountRows(static_cast<uint32_t>(rows));
  std::memcpy(out, &head, sizeof head);
  return PutBytes(out + sizeof head, topic);
}

void RecordEncoder::RequireFit(const Target& target, size_t size, std::string_view what) {
  if (size <= target.limit.most) return;
  Fail({ErrorKind::kRefused, Cause::kTooLarge},
       "{} makes a message of {} bytes, which is too large for the topic {}; raise {} or filter "
       "out the large columns, and restart",
       what, size, target.route.topic, target.limit.name);
}

void RecordEncoder::SetRowAside(const Source& source, size_t row, const Target& target,
                                size_t frame_size, size_t size) const {
  // If even an empty message is too large, the row is not to blame.
  if (setup_.set_aside && frame_size < target.limit.most) {
    BadRow bad = IdentifyRow(source.rows, source.passed + row, [&] {
      return key_lookup_ ? key_lookup_(source.rows.layout().name()) : std::vector<std::string>();
    });
    bad.position = source.place.provenance == binlog::Provenance::kLoaded
                       ? "snapshot"
                       : fmt::format("{}:{}", *file_, source.place.offset);
    bad.reason = fmt::format("it makes a message of {} bytes, which is over {} for the topic {}",
                             size, target.limit.name, target.route.topic);
    if (setup_.set_aside(bad)) return;
  }
  RequireFit(target, size, "a row");
}

}  // namespace millrace::format
