#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "coordinator/output_record.h"
#include "coordinator/status.h"
#include "proto/bad_row.h"
#include "proto/batch.h"
#include "proto/requests.h"
#include "server/config/settings.h"
#include "server/stream/entry_buffer.h"
#include "server/stream/stream.h"

namespace millrace::output {

// MapChange describes a mysql output whose map is not that of its last subscription.
struct MapChange {
  coordinator::CopyScope earlier;
  // The patterns of a snapshot of whole tables that has not begun yet; empty for all tables.
  std::optional<std::string> ordered_tables;
};

// CopyStart is what a mysql output must check on its target before it subscribes.
struct CopyStart {
  bool loads = false;  // Its initial snapshot is still wholly before it.
  std::optional<MapChange> map_change;
};

// Host is the destination, as one output sees it. Calls throw as a client's requests do.
class Host {
 public:
  virtual ~Host() = default;

  virtual Subscribed Subscribe(bool resumes) = 0;  // See Subscription::resumes.
  virtual std::optional<Batch> Get(Demand demand, std::weak_ptr<stream::EntryBuffer::Wake>) = 0;
  virtual void Ack(int64_t batch_id, std::string_view receipt) = 0;
  virtual void Rollback() = 0;
  virtual void RequestRefill(Refill refill) = 0;
  // These two are those of stream::EntryBuffer.
  virtual bool Release(int64_t batch_id) = 0;
  virtual void AckReleased() = 0;
  // Reads again from the cursor, with a new sink. Returns the old buffer's DroppedPastCursor.
  virtual uint64_t Restart() = 0;

  virtual CopyStart StartOfCopy() const = 0;
  virtual std::vector<tsdb::TableName> ListTables() = 0;  // Those that it gets. It asks the source.
  virtual const config::MysqlSettings& source() const = 0;  // The one in use.
  virtual bool IsOutput(int16_t client_id) const = 0;       // Whether any output runs on that id.
  virtual void RequireLease() const = 0;
  virtual std::string FenceName() const = 0;  // Empty on a single node.
  virtual void Resign() = 0;
};

// Output takes one consumer's changes to a broker or a target, and acknowledges what has arrived.
// An OutputRunner owns it. Any thread may call the const methods.
class Output {
 public:
  struct Context {
    std::string destination;
    config::BufferSettings buffer;
    bool show_gtids = false;
    std::filesystem::path spill_folder;
    int32_t term = 0;
    filter::FilterSettings filter;
    SetAside set_aside;  // It may be called for as long as the consumer's reader runs.

    static Context Of(const config::DestinationSettings& settings, int32_t term = 0) {
      return {settings.name, settings.buffer, settings.show_gtids, settings.data_folder,
              term,          settings.filter};
    }
  };

  virtual ~Output() = default;

  // Runs until `stop`, or until it has resigned. It reports a failure in problem(), and tries
  // again.
  virtual void Run(Host& host, const std::stop_token& stop) = 0;

  virtual stream::SinkMaker SinkMaker() const = 0;  // Null for Canal's entries.
  virtual coordinator::Problem problem() const = 0;
  virtual bool connected() const = 0;
};

// The output of canal.serverMode, if that names a broker.
std::optional<config::OutputSettings> OutputOfMode(const config::DestinationSettings& settings);

// "[DESTINATION] output NAME:", or "[DESTINATION]" for that of the mode. It starts log lines.
std::string LabelOf(const Output::Context& context, const config::OutputSettings& settings);

Subscription SubscriptionOf(const config::OutputSettings& settings);

// Checks the settings, and throws kInvalid for bad ones. It does not connect. `settings` must
// outlive the output.
std::unique_ptr<Output> Open(const config::OutputSettings& settings, Output::Context context);

// Logs in to the broker or the target, without a fence, and throws whatever prevents that.
void Probe(const config::OutputSettings& settings, const std::stop_token& stop);
// The same, and returns whether the broker is known to lack the output's one topic.
bool LacksTopic(const config::OutputSettings& settings);

}  // namespace millrace::output
