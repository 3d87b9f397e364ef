#include "server/admin/schema_override.h"

#include <algorithm>

#include "server/binlog/table_difference.h"

namespace millrace::admin {
namespace {

using Place = OverridePlan::Place;

// Returns how the operator's definition differs from the one in `schema`. Throws kRefused if it
// takes a mask off a column.
std::optional<std::string> CheckAgainst(const AdminContext& context, const tsdb::Schema& schema,
                                        const history::TableOverride& table_override) {
  const auto old = schema.Find(table_override.table);
  if (!old || !old->known()) return "the model does not know the table";
  const auto given = schema.Preview(table_override.table, table_override.create);
  const binlog::DecodeOptions options = context.Options();
  options.masks->Adopt(context.record().masks);
  history::RequireMasksKept(*options.masks, *old, *given);
  return binlog::FindDifference(*old, *given);
}

void PlanAtPosition(AdminContext& context, const Position& position, OverridePlan& plan) {
  const tsdb::TableName& table = plan.table_override.table;
  plan.place = Place::kPosition;
  plan.position = position;
  plan.cursors = NamedCursorsOf(context.record());
  for (size_t i = 0; i < plan.cursors.size(); ++i) {
    const auto& [label, client_id, cursor] = plan.cursors[i];
    if (position.ProvablyCovers(cursor.position)) continue;
    const bool gets_table = context.Options(client_id).tables.Allows(table.database, table.table);
    if (!CheckAgainst(context, context.SchemaOf(cursor), plan.table_override)) continue;
    if (gets_table) {
      Fail(ErrorKind::kRefused,
           "{} is past that position, at {}; take it back with `millrace cursor set`, or choose a "
           "later position",
           label, cursor.position.Brief());
    }
    // This consumer has passed the position only because it does not get the table.
    if (!history::FindDdlAfter(context.source(), position, table)) plan.redefined.push_back(i);
  }
  plan.difference = CheckAgainst(context, context.SchemaAt(position), plan.table_override);
}

void PlanAtCursors(AdminContext& context, OverridePlan& plan) {
  const tsdb::TableName& table = plan.table_override.table;
  plan.place = Place::kCursors;
  plan.cursors = NamedCursorsOf(context.record());
  // Leave the start out, since it never moves on. A stream from there takes the new definition
  // when it passes the other cursors.
  if (plan.cursors.size() > 1)
    std::erase_if(plan.cursors, [](const NamedCursor& each) { return !each.client_id; });
  for (size_t i = 0; i < plan.cursors.size(); ++i) {
    if (const std::optional<std::string> ddl =
            history::FindDdlAfter(context.source(), plan.cursors[i].cursor.position, table)) {
      Fail(ErrorKind::kRefused,
           "no stream lacks a definition of {}, and the DDL at {} lies ahead of a cursor; say with "
           "--at from which position the definition holds",
           table.ToString(), *ddl);
    }
    plan.redefined.push_back(i);
  }
  context.Note("No stream lacks a definition of this table.");
  plan.difference =
      CheckAgainst(context, context.SchemaOf(context.NewestCursor()), plan.table_override);
}

void PlanWhereNeeded(AdminContext& context, OverridePlan& plan) {
  const OverridePlan::Need& first = plan.needs.front();
  const auto is_there = [&first](const OverridePlan::Need& need) {
    return need.position.ProvablyCovers(first.position) &&
           first.position.ProvablyCovers(need.position);
  };
  if (!std::ranges::all_of(plan.needs, is_there)) return;
  plan.place = Place::kWhereNeeded;
  plan.position = first.position;
  plan.difference =
      CheckAgainst(context, context.SchemaOf(first.stream.cursor), plan.table_override);
}

}  // namespace

OverridePlan PlanOverride(AdminContext& context, const OverrideRequest& request) {
  const tsdb::Statement create =
      context.source().facts().StatementOf(request.create, request.table.database);
  OverridePlan plan{.table_override = {request.table, create}};
  const auto table = context.SchemaOf(context.NewestCursor()).Preview(request.table, create);
  if (!table->known()) {
    Fail(ErrorKind::kInvalid, "{} is not understood: {}", request.origin, table->unknown_reason);
  }
  history::RequireOwnName(plan.table_override);
  if (!request.position.empty()) {
    PlanAtPosition(context, context.Locate(request.position), plan);
    return plan;
  }

  const bool all_read = ForEachCursor(context, [&](const NamedCursor& named) {
    if (request.client_id && named.client_id != request.client_id) return;
    if (const std::optional<Position> need =
            history::ReadToNeed(context.source().settings(), context.schemas(), named.cursor,
                                context.Options(named.client_id), request.table)) {
      plan.needs.push_back({named, *need});
    }
  });
  if (!plan.needs.empty()) {
    PlanWhereNeeded(context, plan);
  } else if (request.client_id) {
    Fail(ErrorKind::kRefused, "client {} lacks no definition of this table", *request.client_id);
  } else if (all_read) {
    PlanAtCursors(context, plan);
  }
  return plan;
}

void Apply(AdminContext& context, OverridePlan plan) {
  const auto redefine = [&](const Cursor& cursor) {
    return history::OverrideAtCursor(context.source(), context.schemas(), cursor,
                                     plan.table_override);
  };
  if (plan.place == Place::kUnclear) {
    Fail(ErrorKind::kRefused, "it is not clear from which position the definition holds");
  } else if (plan.place == Place::kWhereNeeded) {
    const NamedCursor& stream = plan.needs.front().stream;
    const auto& [table, create] = plan.table_override;
    history::ReadToNeed(context.source().settings(), context.schemas(), stream.cursor,
                        context.Options(stream.client_id), table, &create);
  } else if (plan.place == Place::kPosition) {
    context.HoldOffPruning();
    redefine(context.StartAt(plan.position));
  }
  for (const size_t i : plan.redefined) plan.cursors[i].cursor = redefine(plan.cursors[i].cursor);
  StoreCursors(context, plan.cursors);
}

}  // namespace millrace::admin
