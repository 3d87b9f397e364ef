#pragma once

#include "server/binlog/decoder.h"
#include "server/snapshot/key_graph.h"
#include "server/snapshot/watermarks.h"

namespace millrace::snapshot {

// SourceKeys knows the source's foreign keys at a stream's position, and perhaps some more. The
// schema history has none, and the source shows only the present ones. So until the stream catches
// up with a reading, the keys from earlier readings and from DDL in the stream count too. Column
// names are folded, and table names as by Schema::Fold. A CascadeWatch owns it, on the stream's
// thread.
class SourceKeys {
 public:
  // `source` must outlive it.
  explicit SourceKeys(const config::MysqlSettings& source) : source_(source) {}

  // Call it for each new connection. It and graph() throw if they cannot read from the source.
  void Attach(const binlog::Decoder& decoder, std::stop_token stop);
  const KeyGraph& graph();
  uint64_t version() const { return version_; }  // It changes with the graph.
  // Call it for a statement that adds, drops or renames a key or its tables.
  void NoteDdl(const std::vector<source::ForeignKey>& declared);
  // If true, a key that the stream drops now was gone at the first reading, and may be unknown.
  bool IsBeforeFirstReading() const {
    return !first_ || !first_->IsReachedAt(decoder_->position());
  }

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
  std::optional<KeyGraph> reading_;     // That reading, unless DDL has come since.
  bool is_current_ = false;
};

}  // namespace millrace::snapshot
