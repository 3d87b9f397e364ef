#include "server/admin/bad_rows.h"
#include "server/admin/listing.h"
#include "server/admin/outputs.h"
#include "server/api/answers.h"
#include "server/api/operations.h"

namespace millrace::api {
namespace {

const std::string& OutputOf(const Call& call) { return call.names.at(1); }

Json RowJson(const admin::ListedRow& listed) {
  const BadRow& row = listed.row;
  return {{"id", listed.id},     {"database", row.table.first},   {"table", row.table.second},
          {"key", row.key},      {"position", row.position},      {"reason", row.reason},
          {"time", listed.time}, {"retrying", listed.is_retrying}};
}

Json Decide(Call& call, bool approved) {
  return {{"statement",
           admin::DecideStatement(call.Open(), OutputOf(call), call.names.at(2), approved)}};
}

}  // namespace

Json ListOutputs(Call& call) {
  return {{"outputs", admin::ListOutputs(call.stores, call.destination())}};
}

Json GetOutput(Call& call) {
  return admin::StatusOfOutput(call.stores, call.destination(), OutputOf(call));
}

Json PutOutput(Call& call) {
  const auto replace = [given = call.PropertiesOver({})](admin::Properties& properties) {
    properties = given;
  };
  return AnswerChange(call, admin::EditOutput(call.stores, call.destination(), OutputOf(call),
                                              replace, call.EditOptions()));
}

Json DeleteOutput(Call& call) {
  const admin::EditOptions options{call.author, "Remove the output " + OutputOf(call)};
  return AnswerRemoval(call, admin::RemoveOutput(call.stores, call.destination(), OutputOf(call),
                                                 options, call.Flag("dryRun")));
}

Json CheckOutput(Call& call) {
  const config::DestinationSettings settings =
      call.Has("properties") ? admin::ValidateOutput(call.stores, call.destination(),
                                                     OutputOf(call), call.PropertiesOver({}))
                             : call.stores.Load(call.destination()).settings;
  return AnswerCheck([&](const auto& on_finding) {
    return admin::CheckOutput(call.stores, settings, OutputOf(call), on_finding);
  });
}

Json ListRows(Call& call) {
  const bool is_blocked = admin::MayBeBlockedByRow(GetOutput(call));
  admin::AdminContext context = call.Open();
  const admin::BadRows rows = admin::ListBadRows(context, OutputOf(call), is_blocked);
  Json set_aside = Json::array();
  for (const admin::ListedRow& row : rows.set_aside) set_aside.push_back(RowJson(row));
  return {{"blocking", rows.blocking ? RowJson(*rows.blocking) : Json()},
          {"setAside", set_aside},
          {"limit", coordinator::OutputRecord::kMostRows}};
}

Json SetRowAside(Call& call) {
  admin::AdminContext context = call.Open();
  return RowJson(admin::SetRowAside(context, OutputOf(call), call.names.at(2)));
}

Json DiscardRow(Call& call) {
  admin::AdminContext context = call.Open();
  return RowJson(admin::DiscardRow(context, OutputOf(call), call.names.at(2)));
}

Json RetryRows(Call& call) {
  admin::AdminContext context = call.Open();
  return {{"rows", admin::RetryRows(context, OutputOf(call))}};
}

Json ListStatements(Call& call) {
  Json statements = Json::array();
  for (const apply::PendingStatement& each : admin::ListStatements(call.Open(), OutputOf(call))) {
    statements.push_back({{"id", each.id},
                          {"held", each.is_held},
                          {"position", each.position},
                          {"statement", each.text},
                          {"reason", each.reason}});
  }
  return {{"statements", statements}};
}

Json ApproveStatement(Call& call) { return Decide(call, true); }
Json SkipStatement(Call& call) { return Decide(call, false); }

}  // namespace millrace::api
