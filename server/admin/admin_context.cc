#include "server/admin/admin_context.h"

#include <cctz/time_zone.h>

#include <algorithm>

#include "base/text.h"
#include "server/destination/checked_settings.h"
#include "server/destination/definition.h"
#include "server/destination/takeover.h"
#include "server/history/start.h"
#include "server/source/locate.h"

namespace millrace::admin {

std::string ChooseDestination(Stores& stores, const std::string& named) {
  if (!named.empty() && stores.IsInFiles(named)) return named;
  const std::vector<std::string> names = stores.Names();
  const std::string& name = named.empty() && names.size() == 1 ? names[0] : named;
  if (std::ranges::count(names, name) == 0)
    Fail(ErrorKind::kInvalid, "--destination must name one of: {}", Join(names, ", "));
  return name;
}

config::StartSettings ParsePlace(const std::string& text) {
  for (const char* format : {"%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S%Ez",
                             "%Y-%m-%dT%H:%M:%S%Ez", "%Y-%m-%d %H:%M:%S %Ez"}) {
    if (cctz::time_point<cctz::seconds> time;
        cctz::parse(format, text, cctz::local_time_zone(), &time)) {
      return {.timestamp_ms = time.time_since_epoch().count() * 1000};
    }
  }
  if (cctz::time_point<cctz::seconds> day;
      text.size() == 10 && cctz::parse("%Y-%m-%d", text, cctz::local_time_zone(), &day)) {
    Fail(ErrorKind::kInvalid, "a day needs a time too, as in '{} 00:00:00'", text);
  }
  const size_t colon = text.rfind(':');
  if (const auto offset = ParseNumber<uint64_t>(text.substr(colon + 1));
      offset && colon != std::string::npos && text.find('.') < colon) {
    return {.file = text.substr(0, colon), .offset = offset};
  }
  try {
    if (text.empty()) Fail(ErrorKind::kInvalid, "the position is empty");
    return {.gtids = GtidSet::Parse(text)};
  } catch (const Error& error) {
    Fail(ErrorKind::kInvalid,
         "{}; a position is 'now', FILE:OFFSET, a GTID set, or a time such as "
         "'2025-01-31 18:00:00+08:00'",
         error.what());
  }
}

AdminContext::AdminContext(config::DestinationSettings files,
                           std::unique_ptr<coordinator::CursorStore> cursors,
                           std::optional<coordinator::DefinitionStore> definitions,
                           Listener listener)
    : files_(std::move(files)),
      cursors_(std::move(cursors)),
      definitions_(std::move(definitions)),
      listener_(std::move(listener)) {
  Load();
}

AdminContext::AdminContext(const config::Configuration& configuration,
                           const std::string& destination, Listener listener)
    : AdminContext(std::make_unique<Stores>(configuration), nullptr, destination,
                   std::move(listener)) {}

AdminContext::AdminContext(Stores& stores, const std::string& destination, Listener listener)
    : AdminContext(nullptr, &stores, destination, std::move(listener)) {}

AdminContext::AdminContext(std::unique_ptr<Stores> own_stores, Stores* lent_stores,
                           const std::string& destination, Listener listener)
    : own_stores_(std::move(own_stores)),
      files_((own_stores_ ? own_stores_->Load(ChooseDestination(*own_stores_, destination))
                          : lent_stores->Load(destination))
                 .settings),
      cursors_((own_stores_ ? *own_stores_ : *lent_stores).OpenCursors(files_)),
      definitions_((own_stores_ ? *own_stores_ : *lent_stores).OpenDefinitions(files_.name)),
      listener_(std::move(listener)) {
  Load();
}

void AdminContext::Load() {
  std::optional<coordinator::DestinationRecord> stored = cursors_->Load();
  has_no_record_ = !stored;
  if (stored) record_ = *std::move(stored);
  if (!definitions_) return;
  try {
    const coordinator::DefinitionRecord known = definitions_->Load();
    if (known.revisions.contains(coordinator::DigestOf(destination::DefinitionOf(files_)))) {
      settings_ = destination::WithDefinition(files_, known.current);
    }
  } catch (const Error& error) {
    // Cursors can be shown and moved without the definition, and RequestSnapshot has its own check.
    if (error.kind() == ErrorKind::kUnavailable) throw;
  }
}

coordinator::DefinitionStore& AdminContext::definitions() {
  if (!definitions_) {
    Fail(ErrorKind::kInvalid,
         "canal.zkServers is not set, so this is a single node, which goes by its files; see "
         "`millrace check`");
  }
  return *definitions_;
}

const history::SchemaHistory& AdminContext::schemas() {
  return schemas_ ? *schemas_
                  : schemas_.emplace(settings_.history, settings_.name,
                                     destination::InstallationOf(record_));
}

source::Source& AdminContext::source() {
  if (source_) return *source_;
  const config::MysqlSettings& in_use = settings_.SourceAt(record_.standby);
  try {
    return source_.emplace(in_use, std::stop_token());
  } catch (const Error& failure) {
    if (failure.kind() != ErrorKind::kUnavailable || !settings_.failover.switches) throw;
    for (size_t i = 0; i <= settings_.failover.standbys.size(); ++i) {
      const config::MysqlSettings& other =
          i == 0 ? settings_.source : settings_.failover.standbys[i - 1];
      if (&other == &in_use) continue;
      try {
        source_.emplace(other, std::stop_token());
      } catch (const Error&) {
        continue;
      }
      Note(fmt::format("{} cannot be reached, so {} is taken as the source.",
                       in_use.address().ToString(), other.address().ToString()));
      return *source_;
    }
    throw;
  }
}

int16_t AdminContext::Client(std::optional<int16_t> named) const {
  if (named) return *named;
  if (record_.consumers.size() > 1)
    Fail(ErrorKind::kInvalid, "there are {} consumers; choose one with --client-id or --output",
         record_.consumers.size());
  return record_.consumers.empty() ? coordinator::kCanalClientId : record_.consumers.begin()->first;
}

int16_t AdminContext::IdOfOutput(const std::string& name) const {
  if (settings_.outputs.contains(name)) return settings_.outputs.at(name).client_id;
  if (record_.outputs.contains(name)) return record_.outputs.at(name).client_id;
  throw NotFound(fmt::format("{} has no output {}", settings_.name, name));
}

int16_t AdminContext::IdOfConsumer(const std::string& name) const {
  const std::optional<int16_t> id = ParseNumber<int16_t>(name);
  return id ? *id : IdOfOutput(name);
}

const config::OutputSettings* AdminContext::FindOutput(int16_t client_id) const {
  for (const auto& [name, output] : settings_.outputs) {
    if (output.client_id == client_id) return &output;
  }
  return nullptr;
}

std::string AdminContext::LabelOf(int16_t client_id) const {
  const config::OutputSettings* output = FindOutput(client_id);
  return output != nullptr ? "output " + output->name : record_.LabelOf(client_id);
}

binlog::DecodeOptions AdminContext::Options(std::optional<int16_t> client_id) const {
  binlog::DecodeOptions options = destination::OptionsOf(settings_);
  if (client_id) {
    options.tables.subscription = filter::TablePatterns(ConsumerIn(record_, *client_id).filter);
  }
  return options;
}

Cursor AdminContext::NewestCursor() const {
  const std::optional<Cursor> cursor = record_.NewestCursor();
  if (!cursor) {
    Fail(ErrorKind::kRefused, "{} has no schema history yet; let `millrace serve` start it first",
         settings_.name);
  }
  return *cursor;
}

tsdb::Schema AdminContext::SchemaOf(const Cursor& cursor) {
  return schemas().Open(cursor.schema_version).schema();
}

tsdb::Schema AdminContext::SchemaAt(const Position& boundary) {
  return history::SchemaAt(source(), schemas(), boundary, record_.LiveCursors());
}

Cursor AdminContext::StartAt(const Position& boundary) {
  return history::StartAt(source(), schemas(), boundary, record_.LiveCursors());
}

Position AdminContext::Locate(const std::string& text) {
  if (text == "now") return source().Present();
  const config::StartSettings place = ParsePlace(std::string(Trim(text)));
  if (place.offset) {
    const Position end = source().Present();
    if (IsBefore(end.file, end.offset, place.file, *place.offset)) {
      Fail(ErrorKind::kInvalid, "the source's binlog ends at {}:{}", end.file, end.offset);
    }
  }
  return *source::LocateStart(source(), place);
}

void AdminContext::HoldOffPruning() {
  if (record_.installation.empty() && !record_.NewestCursor()) {
    record_.incomplete = has_no_record_ && definitions_ && schemas().NameHasHistory();
    record_.installation = destination::NewInstallationId();
    schemas_.reset();
  }
  schemas().Inherit(source());
  schemas().store().ClaimPruning(schemas().destination());
}

void AdminContext::Edit(const Change& change) {
  cursors_->Edit([&](coordinator::DestinationRecord& record) {
    if (record.installation.empty()) record.installation = record_.installation;
    if (has_no_record_ && record_.incomplete) record.incomplete = true;
    change(record);
  });
}

void AdminContext::EditCursor(std::optional<int16_t> client_id, const Change& change) {
  Edit([&](coordinator::DestinationRecord& record) {
    if (client_id ? record.WasEditedSince(record_, *client_id) : record.start != record_.start) {
      Fail(ErrorKind::kRefused,
           "{} has changed while this command ran, and was left as it is; look at `millrace cursor "
           "show`, and run the command again if it is still right",
           client_id ? "the cursor of " + LabelOf(*client_id) : "the start");
    }
    change(record);
  });
}

}  // namespace millrace::admin
