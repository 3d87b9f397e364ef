#pragma once

#include <ctime>

#include "server/apply/ddl/ddl_applier.h"

namespace millrace::apply {

// Staging builds a table that the server reloads beside the target's copy, and swaps it in once it
// is complete, so that readers never see a part of it. Each step can be repeated after a crash. A
// table that the target lacks, or that several source tables share, is loaded in place. The Applier
// owns it, and one worker at a time calls it. It fails as a TargetSession does.
class Staging {
 public:
  // The references must outlive it.
  Staging(const Mapping& mapping, const AppliedLog& applied_log, DdlApplier& ddl_applier)
      : mapping_(mapping), applied_log_(applied_log), ddl_applier_(ddl_applier) {}

  // Handles a step of a reload. Returns false if the caller must pass the statement to
  // DdlApplier::Apply, which describes `id` and `stop`. Throws kRefused if the reload cannot go on.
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

  const Mapping& mapping_;
  const AppliedLog& applied_log_;
  DdlApplier& ddl_applier_;
  const std::time_t started_ = std::time(nullptr);
};

}  // namespace millrace::apply
