#include "server/destination/output_cursors.h"

#include "base/enum_names.h"
#include "coordinator/definition.h"

namespace millrace::destination {

using coordinator::DestinationRecord;

std::string ConflictOf(const config::OutputSettings& output, const DestinationRecord& record) {
  if (output.name.empty()) return "";
  const int16_t id = output.client_id;
  if (const auto known = record.outputs.find(output.name); known != record.outputs.end()) {
    const coordinator::OutputRecord& before = known->second;
    const std::string way_out = fmt::format(
        "remove the output with `millrace output remove {}` and add it again", output.name);
    if (!output.type.empty() && (before.type == "mysql") != (output.type == "mysql"))
      return fmt::format("it has run as a {} output; change its type back, or {}", before.type,
                         way_out);
    if (before.client_id == id) return "";
    if (!output.has_chosen_id || !record.HasCursor(id)) {
      return fmt::format(
          "its cursor is that of client {0}, and a new one would skip changes; set {1} = {0}, or "
          "{2}",
          before.client_id, output.key("clientId"), way_out);
    }
  }
  if (output.has_chosen_id || !record.consumers.contains(id)) return "";
  return fmt::format(
      "its client id {0} has the cursor of {1}; set {2} to {0} to go on from there, or to an "
      "unused number to start afresh",
      id, record.LabelOf(id), output.key("clientId"));
}

bool IsPlaced(const config::OutputSettings& output, const DestinationRecord& record) {
  return record.HasCursor(output.client_id) && record.OutputOf(output.client_id) == output.name;
}

std::optional<coordinator::CopyScope> ScopeOf(const config::OutputSettings& output,
                                              const filter::FilterSettings& rules) {
  if (!output.copy) return std::nullopt;
  return coordinator::CopyScope{{rules.tables, rules.black_tables, output.filter},
                                output.copy->mapping};
}

std::optional<output::MapChange> MapChangeOf(const config::OutputSettings& output,
                                             const DestinationRecord& record) {
  if (!output.copy || !IsPlaced(output, record)) return std::nullopt;
  const std::optional<coordinator::CopyScope>& scope = record.outputs.at(output.name).scope;
  if (!scope || scope->map == output.copy->mapping) return std::nullopt;
  const coordinator::ConsumerRecord& consumer = record.consumers.at(output.client_id);
  const std::optional<SnapshotRequest>& request = consumer.snapshot;
  const std::optional<SnapshotProgress>& progress = consumer.cursor.value().snapshot;
  const bool is_ordered = request && request->where.empty() && !request->repaired &&
                          (!progress || progress->order != request->number);
  return output::MapChange{*scope, is_ordered ? std::optional(request->tables) : std::nullopt};
}

output::CopyStart StartOfCopy(const config::OutputSettings& output,
                              const DestinationRecord& record) {
  if (!record.HasCursor(output.client_id)) return {.loads = output.takes_snapshot};
  return {IsPlaced(output, record) && record.outputs.at(output.name).is_new &&
              record.consumers.at(output.client_id).snapshot,
          MapChangeOf(output, record)};
}

void Place(const config::OutputSettings& output, const std::optional<Cursor>& first,
           DestinationRecord& record) {
  const int16_t id = output.client_id;
  // One that takes over another cursor leaves its own behind.
  if (const auto known = record.outputs.find(output.name);
      known != record.outputs.end() && known->second.client_id != id) {
    record.consumers.erase(known->second.client_id);
    known->second.is_new = false;
    known->second.scope.reset();
  }
  // An output that was renamed keeps its rows that are set aside. Its map is taken on trust.
  auto renamed = record.outputs.extract(record.OutputOf(id));
  if (renamed && renamed.key() != output.name) renamed.mapped().scope.reset();
  coordinator::OutputRecord& stored = record.outputs[output.name];
  if (renamed) stored = std::move(renamed.mapped());
  stored.type = output.type;
  stored.client_id = id;
  if (record.HasCursor(id)) return;
  if (!first) Fail(ErrorKind::kUnavailable, "its cursor was removed just now");
  const Subscription subscription = output::SubscriptionOf(output);
  coordinator::ConsumerRecord& consumer = record.consumers[id] = {.filter = subscription.filter,
                                                                  .cursor = first,
                                                                  .exact = subscription.exact,
                                                                  .copy = subscription.copy};
  if (output.takes_snapshot) consumer.snapshot = SnapshotRequest{.rate = output.snapshot_rate};
  stored.is_new = true;
}

void InheritFromMode(const config::DestinationSettings& settings, DestinationRecord& record) {
  constexpr int16_t kOfMode = coordinator::kCanalClientId;
  const auto last_mode = record.settings.find(coordinator::kModeKey);
  const auto takes_it = [](const auto& each) { return each.second.client_id == kOfMode; };
  if (settings.mq || last_mode == record.settings.end() || !record.HasCursor(kOfMode) ||
      std::ranges::any_of(settings.outputs, takes_it)) {
    return;
  }
  for (const auto& [name, output] : settings.outputs) {
    if (!output.mq || NameOf(output.mq->mode) != last_mode->second ||
        record.outputs.contains(name) || record.consumers.contains(output.client_id)) {
      continue;
    }
    record.consumers[output.client_id] = record.consumers.at(kOfMode);
    Place(output, std::nullopt, record);
  }
}

void NoteSubscriber(bool is_client, int16_t client_id, DestinationRecord& record) {
  const auto output = record.outputs.find(record.OutputOf(client_id));
  if (output == record.outputs.end()) return;
  output->second.is_new = false;
  if (is_client && output->second.set_aside.empty()) record.outputs.erase(output);
}

bool OfferRow(const config::OutputSettings& output, coordinator::StoredRow row,
              DestinationRecord& record, bool is_next_in_line) {
  using enum coordinator::OutputRecord::Offer;
  const auto found = record.outputs.find(output.name);
  if (found == record.outputs.end()) return false;
  coordinator::OutputRecord& stored = found->second;
  const auto offer = stored.Match(row);
  if (stored.blocking && stored.blocking->marks == row.marks && offer != kUnknown)
    stored.blocking.reset();
  if (offer == kListed) return true;
  if ((offer == kAllowed || output.sets_rows_aside) && !record.IsFull(stored)) {
    stored.set_aside.push_back(std::move(row));
    return true;
  }
  if (!is_next_in_line && (!stored.blocking || stored.blocking->marks != row.marks))
    stored.blocking = std::move(row);
  return false;
}

}  // namespace millrace::destination
