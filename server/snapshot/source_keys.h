#pragma once

#include "server/binlog/decoder.h"
#include "server/snapshot/key_graph.h"
#include "server/snapshot/watermarks.h"

namespace millrace::snapshot {

// The foreign keys that the source has at a stream's position, and perhaps some more. The schema
// history has none, and the source shows only those of the present. So until the stream has caught
// up with a reading, the keys of earlier readings and of the DDL that it has passed count too.
// Columns are folded, and tables as the schema does it.
class SourceKeys {
 public:
  // `source` must outlive it.
  explicit SourceKeys(const config::MysqlSettings& source) : source_(source) {}

  // For one connection, which `decoder` lasts for.
  void Attach(const binlog::Decoder& decoder, std::stop_token stop);
  // It may read from the source.
  const KeyGraph& graph();
  uint64_t version() const { return version_; }  // It changes with the graph.
  // For a statement that adds, drops or renames a key or its tables.
  void NoteDdl(const std::vector<source::ForeignKey>& declared);
  // A key that is dropped here was gone at the first reading, and may never have been seen.
  bool IsBeforeFirstReading() const {
    return !first_ || !first_->IsReachedAt(decoder_->position());
  }

  tsdb::TableName Fold(const tsdb::TableName& name) const;

 private:
  void Read();
  void AddFolded(source::ForeignKey key, KeyGraph& graph) const;

  const config::MysqlSettings& source_;
  const binlog::Decoder* decoder_ = nullptr;
  std::stop_token stop_;
  KeyGraph graph_;
  uint64_t version_ = 0;
  std::optional<HighMark> first_;
  std::optional<HighMark> read_until_;  // Set while the stream is behind the latest reading.
  std::optional<KeyGraph> reading_;     // That reading, unless DDL was passed since.
  bool is_current_ = false;
};

}  // namespace millrace::snapshot
