#pragma once

#include <memory>

#include "base/mutex.h"
#include "client/consumer.h"
#include "server/apply/mapping.h"
#include "server/filter/table_filter.h"
#include "server/output/output.h"

// A target may be the source itself, or replicate with it. A copy must then keep off the tables
// that it reads, or it would overwrite them, and feed on its own writes.
namespace millrace::output {

// LoopGuard judges one source and one target. It is immutable.
class LoopGuard {
 public:
  // Asks both servers, and writes to neither.
  LoopGuard(const filter::FilterSettings& rules, const config::OutputSettings& settings,
            const config::MysqlSettings& source, const config::MysqlSettings& target);

  bool is_related() const { return !relation_.text.empty(); }
  // These throw kRefused if changes would be written to a table that the output reads.
  void Require(const std::vector<tsdb::TableName>& tables) const;
  void Require(const client::Unit& unit) const;

 private:
  struct Relation {
    std::string text;  // What the target is to the source; empty if nothing, as far as is known.
    // The target's, if the source is a replica. A server in the middle of a chain has no
    // transactions of its own, so it shows only once the copy's come back.
    std::string suspect_uuid;
  };

  static Relation RelationOf(const config::MysqlSettings& source,
                             const config::MysqlSettings& target);
  void RequireApart(const tsdb::TableName& source, std::string_view relation) const;

  const Relation relation_;
  const std::string map_key_;
  const filter::TableFilter read_;
  const apply::Mapping mapping_;
};

// LoopGuards gives one attempt of a copy the guard for the source that is in use. Any thread may
// call it.
class LoopGuards {
 public:
  // The references must outlive it.
  LoopGuards(const Host& host, const filter::FilterSettings& rules,
             const config::OutputSettings& settings, const config::MysqlSettings& target)
      : host_(host), rules_(rules), settings_(settings), target_(target) {}

  std::shared_ptr<const LoopGuard> Current();
  std::shared_ptr<const LoopGuard>
  CurrentIfReachable();  // Null while either server is out of reach.

 private:
  const Host& host_;
  const filter::FilterSettings& rules_;
  const config::OutputSettings& settings_;
  const config::MysqlSettings& target_;

  Mutex mutex_;  // The other workers wait here while one asks the servers.
  const config::MysqlSettings* source_ GUARDED_BY(mutex_) = nullptr;
  std::shared_ptr<const LoopGuard> guard_ GUARDED_BY(mutex_);
};

}  // namespace millrace::output
