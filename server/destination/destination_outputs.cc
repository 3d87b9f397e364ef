// This file has the part of Destination that serves its outputs.

#include <spdlog/spdlog.h>

#include "server/destination/destination.h"
#include "server/destination/output_cursors.h"
#include "server/destination/subscription.h"
#include "server/destination/takeover.h"

namespace millrace::destination {

void Destination::SetOutputs(const config::DestinationSettings& settings) {
  control_->Post({}, [this, settings] {
    outputs_.Want(settings.outputs);
    unnoted_ = settings;
    SyncOutputs();
  });
}

void Destination::SetOutdatedNodes(std::vector<std::string> addresses) {
  health_.Update([&](Health::Facts& facts) { facts.outdated_nodes = std::move(addresses); });
  control_->Post({}, [this] { outputs_.RetryNow(); });
}

// The record shows new settings only once the old outputs have finished. An operator who removes an
// output's cursor waits for that, or the output would make itself a new one.
void Destination::SyncOutputs() {
  constexpr std::chrono::milliseconds kWhileStopping{5};
  constexpr std::chrono::seconds kAfterFailure{1};
  if (!loaded_ || delivery_.stopped()) return;
  Clock::Duration delay = kWhileStopping;
  try {
    const std::shared_ptr<const Record> record = ledger_.stored();
    delivery_.SetPaused(record->paused);
    if (outputs_.Sync(*record)) {
      if (unnoted_) ledger_.Save([this](Record& next) { NoteDefinition(*unnoted_, next); });
      unnoted_.reset();
      return;
    }
  } catch (const std::exception& failure) {
    save_retry_.Report(KindOf(failure),
                       fmt::format("[{}] cannot start: {}", settings_.name, failure.what()));
    delay = kAfterFailure;
  }
  if (std::exchange(syncs_soon_, true)) return;
  control_->Post(delay, [this] {
    syncs_soon_ = false;
    SyncOutputs();
  });
}

// All that are configured begin together, or the later ones would miss what lies before the
// present.
void Destination::PlaceAllOutputs(const Cursor& start, Record& record) {
  if (!health_.AreAllUpgraded()) return;
  for (const auto& [name, output] : outputs_.wanted()) {
    if (!output.type.empty() && ConflictOf(output, record).empty()) Place(output, start, record);
  }
}

void Destination::PlaceOutput(const config::OutputSettings& output) {
  RequireStarted();
  const Record before = Flush();
  if (IsPlaced(output, before)) return;
  const int16_t id = output.client_id;
  std::optional<Cursor> first;
  if (!before.HasCursor(id)) {
    health_.RequireAllUpgraded();
    RequireAdmission(settings_, before, id);
    first = before.BeginsAtStart(id) ? before.start.value()
                                     : upstream_->LocatePresent(source_.get(), before);
  }
  control_->Run([&] {
    if (const auto known = before.outputs.find(output.name);
        known != before.outputs.end() && known->second.client_id != id)
      consumers_.Remove(known->second.client_id);
    const Record saved = ledger_.Save([&](Record& next) {
      if (first && next.consumers.empty()) PlaceAllOutputs(*first, next);
      Place(output, first, next);
    });
    for (const auto& [each, consumer] : saved.consumers) {
      if (consumer.cursor && !consumers_.Find(each)) consumers_.Start(each, consumer, false);
    }
  });
}

Subscribed Destination::SubscribeOutput(const config::OutputSettings& output, bool resumes) {
  if (!output.name.empty()) PlaceOutput(output);
  const std::shared_ptr<const Record> record = ledger_.stored();
  const auto stored = record->outputs.find(output.name);
  if (resumes && stored != record->outputs.end() && stored->second.is_new)
    return {.has_cursor = false};
  if (const auto scope = ScopeOf(output, settings_.filter);
      stored != record->outputs.end() && stored->second.scope != scope) {
    control_->Run([&] {
      ledger_.Save([&](Record& next) {
        if (IsPlaced(output, next)) next.outputs.at(output.name).scope = scope;
      });
    });
  }
  return SubscribeAs(Delivery::Caller::kOutput, output.client_id, output::SubscriptionOf(output));
}

output::CopyStart Destination::StartOfCopy(const config::OutputSettings& output) const {
  return destination::StartOfCopy(output, *ledger_.stored());
}

std::vector<tsdb::TableName> Destination::ListTables(const config::OutputSettings& output) {
  filter::TableFilter filter = upstream_->options().tables;
  filter.subscription = filter::TablePatterns(output.filter);
  std::vector<tsdb::TableName> tables = upstream_->ListTables(source_.get());
  std::erase_if(tables,
                [&filter](const auto& name) { return !filter.Allows(name.database, name.table); });
  return tables;
}

uint64_t Destination::RestartOutput(int16_t client_id) {
  uint64_t repeated = 0;
  control_->Run([&] {
    repeated =
        delivery_.RequireConsumer(client_id, Delivery::Caller::kOutput)->buffer.DroppedPastCursor();
    consumers_.Start(client_id, ledger_.Save().consumers.at(client_id), true);
  });
  return repeated;
}

bool Destination::SetRowAside(const config::OutputSettings& output, const BadRow& row) {
  const coordinator::StoredRow stored = upstream_->Seal(row);
  bool is_set_aside = false;
  control_->Run([&] {
    ledger_.Save(
        [&](Record& next) { is_set_aside = OfferRow(output, stored, next, row.is_next_in_line); });
  });
  if (is_set_aside) {
    spdlog::warn("[{}] output {} goes on without the row {} of {}.{} at {}: {}", settings_.name,
                 output.name, stored.id(), row.table.first, row.table.second, row.position,
                 row.reason);
  }
  return is_set_aside;
}

// It follows the cursor, so an output that takes over that of canal.serverMode fences its
// producers.
std::string Destination::FenceName(const config::OutputSettings& output) const {
  if (!term_) return "";
  return output.client_id == coordinator::kCanalClientId
             ? fence_name_
             : fmt::format("{}.{}", fence_name_, output.client_id);
}

}  // namespace millrace::destination
