#pragma once

#include <ctime>

#include "server/apply/ddl/ddl_applier.h"

namespace millrace::apply {

// Builds a table that the server replaces beside the target's, and swaps it in once it is whole, so
// that readers never see a part of it. Each step can be repeated after a crash. A table that the
// target lacks, or that several of the source's share, is loaded in place.
class Staging {
 public:
  // The references must outlive it.
  Staging(config::MysqlSettings target, const Mapping& mapping, const AppliedLog& applied_log,
          DdlApplier& ddl_applier);

  // False if the statement is the governor's to apply. `id` and `stop` are as for that. Throws
  // kRefused if the server is stuck on a load.
  bool Take(const client::Entry& entry, const std::string& id, const std::stop_token& stop);

 private:
  bool Start(const client::Entry& entry, const tsdb::TableName& table, bool takes_definition,
             const std::string& id, const std::stop_token& stop);
  void AskToLoadOver(const client::Entry& entry, const tsdb::TableName& table,
                     const std::string& id, const std::stop_token& stop);
  void Create(DdlPlan plan, const tsdb::TableName& table) const;
  void Swap(const tsdb::TableName& table) const;
  // Runs `work` on a new connection, while no other run can take over.
  void Fenced(const std::function<void(mysql::SqlConnection&)>& work) const;

  config::MysqlSettings target_;
  const Mapping& mapping_;
  const AppliedLog& applied_log_;
  DdlApplier& ddl_applier_;
  const std::time_t started_ = std::time(nullptr);
};

}  // namespace millrace::apply
