#include "server/destination/takeover.h"

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "server/config/keys.h"
#include "server/destination/checked_settings.h"
#include "server/destination/definition.h"
#include "server/destination/output_cursors.h"
#include "server/history/rewind.h"
#include "server/output/output.h"
#include "server/source/source.h"

namespace millrace::destination {
namespace {

constexpr const char* kMasterKey = "canal.instance.master.address";

// A long value is stored as its digest, since a filter may be too large for a ZooKeeper node.
std::string Abridged(const std::string& value) {
  constexpr size_t kMostBytes = 200;
  if (value.size() <= kMostBytes) return value;
  return fmt::format("{} bytes with the SHA-1 {}", value.size(), ToHex(Sha1(value)));
}

std::map<std::string, std::string> AddressesOf(const config::DestinationSettings& settings) {
  std::vector<std::string> standbys;
  standbys.reserve(settings.failover.standbys.size());
  for (const config::MysqlSettings& standby : settings.failover.standbys) {
    standbys.push_back(standby.address().ToString());
  }
  std::map<std::string, std::string> addresses = {
      {kMasterKey, settings.source.address().ToString()},
      {"canal.instance.standby.address", Join(standbys, ",")}};
  if (!settings.mq) return addresses;
  for (const char* key : {"kafka.bootstrap.servers", "rabbitmq.host", "pulsarmq.serverUrl"}) {
    const std::string text = settings.mq->keys[key].text;
    if (!text.empty()) addresses[key] = text.substr(text.rfind('@') + 1);  // Without a URI's login.
  }
  return addresses;
}

void RequireSomeoneToServe(const config::DestinationSettings& settings,
                           const coordinator::DestinationRecord& record,
                           const std::stop_token& stop) {
  const auto has_client = [&record](const auto& each) { return record.HasClient(each.first); };
  if (!settings.mq && std::ranges::any_of(record.consumers, has_client)) return;
  std::vector<config::OutputSettings> outputs;
  if (const auto of_mode = output::OutputOfMode(settings)) outputs.push_back(*of_mode);
  for (const auto& [name, output] : settings.outputs) {
    if (record.outputs.contains(name) && !record.outputs.at(name).paused) outputs.push_back(output);
  }
  for (const config::OutputSettings& output : outputs) {
    try {
      return output::Probe(output, stop);
    } catch (const Error&) {
      if (&output == &outputs.back()) throw;
    }
  }
}

}  // namespace

void NoteDefinition(const config::DestinationSettings& settings,
                    coordinator::DestinationRecord& record) {
  std::erase_if(record.settings,
                [](const auto& each) { return each.first.starts_with(config::kOutputPrefix); });
  for (const auto& [key, value] : DefiningValues(settings)) record.settings[key] = Abridged(value);
  record.revision = settings.revision;
}

std::vector<std::string> BeginRun(const config::DestinationSettings& settings,
                                  coordinator::DestinationRecord& record) {
  record.RequireIntact();
  for (const auto& [id, consumer] : record.consumers) (void)filter::TablePatterns(consumer.filter);
  if (record.installation.empty()) record.installation = NewInstallationId();
  if (!settings.time_zone.empty()) record.time_zone = settings.time_zone;
  if (record.time_zone.empty()) record.time_zone = rows::TimeZone::LocalName();
  // The first series is random, so that not even a new store repeats a batch id. It is small enough
  // for ids to stay exact in JavaScript.
  if (record.series == 0) record.series = ByteReader(RandomBytes(4)).U32() % (1 << 20);
  ++record.series;

  InheritFromMode(settings, record);
  const auto last = std::exchange(record.settings, AddressesOf(settings));
  std::vector<std::string> drift;
  for (const auto& [key, value] : record.settings) {
    const auto old = last.find(key);
    if (old == last.end() || old->second == value) continue;
    drift.push_back(
        fmt::format("{} is '{}' here, and was '{}' in the last run", key, value, old->second));
    if (key == kMasterKey) record.standby.reset();  // The operator has chosen a source since.
  }
  NoteDefinition(settings, record);
  if (&settings.SourceAt(record.standby) == &settings.source) record.standby.reset();
  return drift;
}

std::vector<std::string> KeysNotYetRun(const config::DestinationSettings& settings,
                                       const coordinator::DestinationRecord& record) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : DefiningValues(settings)) {
    const auto run = record.settings.find(key);
    if (run != record.settings.end() && run->second != Abridged(value)) keys.push_back(key);
  }
  return keys;
}

std::string NewInstallationId() { return ToHex(RandomBytes(8)); }

history::Installation InstallationOf(const coordinator::DestinationRecord& record) {
  return {record.installation, record.NewestCursor().value_or(Cursor()).schema_version};
}

void RequireFirstRun(const history::SchemaHistory& schemas) {
  if (!schemas.NameHasHistory()) return;
  Fail(ErrorKind::kRefused,
       "ZooKeeper has no cursor of it, yet its schema history shows that it has run before, so a "
       "fresh start would skip changes; check canal.zkServers, start the node that has its "
       "meta.dat, or choose a position with `millrace cursor set`. If that history is another "
       "installation's, run `millrace cursor admit`");
}

std::string FindUnfitness(const config::DestinationSettings& settings,
                          coordinator::CursorStore& cursors, const std::stop_token& stop) try {
  const auto record = cursors.Load().value_or(coordinator::DestinationRecord());
  record.RequireIntact();
  const history::SchemaHistory schemas(settings.history, settings.name, InstallationOf(record),
                                       stop);
  schemas.store().Id();
  const std::optional<Cursor> newest = record.NewestCursor();
  if (newest && !schemas.store().FindVersion(schemas.destination(), newest->schema_version)) {
    schemas.Open(newest->schema_version);
  }
  source::Source source(settings.SourceAt(record.standby), stop);
  if (newest &&
      !(settings.failover.rewind && history::IsOfAnotherServer(source.facts(), *newest))) {
    source.Check(*newest);
  }
  RequireSomeoneToServe(settings, record, stop);
  return "";
} catch (const std::exception& failure) {
  return failure.what();
}

}  // namespace millrace::destination
