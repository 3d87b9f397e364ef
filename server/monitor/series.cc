#include "server/monitor/series.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <limits>

namespace millrace::monitor {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  Labels labels;  // Every metric that is added from now on gets these.

  prometheus::ClientMetric& Add(MetricType type, const std::string& name, const char* help,
                                const Labels& more) {
    auto& family =
        families_.try_emplace(name, prometheus::MetricFamily{name, help, type}).first->second;
    prometheus::ClientMetric& metric = family.metric.emplace_back(prometheus::ClientMetric{labels});
    metric.label.insert(metric.label.end(), more.begin(), more.end());
    return metric;
  }
  void Gauge(const std::string& name, const char* help, auto value, const Labels& more = {}) {
    Add(MetricType::Gauge, name, help, more).gauge.value = static_cast<double>(value);
  }
  void Counter(const std::string& name, const char* help, auto value, const Labels& more = {}) {
    Add(MetricType::Counter, name, help, more).counter.value = static_cast<double>(value);
  }

  std::vector<prometheus::MetricFamily> Take() {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (auto& [name, family] : families_) all.push_back(std::move(family));
    return all;
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

void AddCanalsClients(Families& out, const destination::Traffic& traffic) {
  const std::string prefix = "canal_instance_client_";
  for (const auto& [type, count] : traffic.packets)
    out.Counter(prefix + "packets", "Requests.", count, {{"packetType", std::string(type)}});
  for (const auto& [code, count] : traffic.errors)
    out.Counter(prefix + "request_error", "Refused requests.", count,
                {{"errorCode", std::to_string(code)}});
  out.Counter(prefix + "empty_batches", "Gets that gave nothing.", traffic.empty_batches);
  out.Counter(prefix + "bytes", "Bytes sent to clients.", traffic.bytes);
  auto& latency = out.Add(MetricType::Histogram, prefix + "request_latency",
                          "Milliseconds per request, with any wait.", {})
                      .histogram;
  latency.sample_sum = traffic.latency_sum_ms;
  for (size_t i = 0; i < traffic.latencies.size(); ++i) {
    const auto& bounds = destination::Traffic::kLatencyBoundsMs;
    latency.sample_count += traffic.latencies[i];
    latency.bucket.push_back({latency.sample_count, i < bounds.size()
                                                        ? bounds[i]
                                                        : std::numeric_limits<double>::infinity()});
  }
}

// Canal has one buffer for all consumers, so report the sum of their counts and the longest delay.
void AddCanalsInstance(Families& out, const DestinationView& view) {
  const destination::Report& report = view.report;
  const auto sum = [&report](const auto& of) {
    double total = 0;
    for (const auto& [id, consumer] : report.consumers)
      total += static_cast<double>(of(consumer.buffer));
    return total;
  };
  const std::string prefix = "canal_instance_";
  out.Gauge("canal_instance", "1 while it runs here.", 1, {{"mode", "spring"}});
  out.Gauge(prefix + "subscriptions", "Consumers.", report.consumers.size());
  out.Gauge(prefix + "parser_mode", "Always 1.", 1, {{"parallel", "false"}});
  out.Gauge(prefix + "store", "Always 1.", 1,
            {{"batchMode", report.buffer.count_entries ? "ITEMSIZE" : "MEMSIZE"},
             {"size", std::to_string(report.buffer.entries)}});
  out.Counter(prefix + "received_binlog_bytes", "Bytes read from the source.",
              sum([](auto& b) { return b.stats.binlog_bytes; }), {{"parser", "0"}});
  out.Counter(prefix + "publish_blocking_time", "Always 0: the reader decodes itself.", 0,
              {{"parser", "0"}});
  out.Counter(prefix + "sink_blocking_time", "Milliseconds spent waiting for room in a buffer.",
              sum([](auto& b) { return b.stats.waited_for_room.count(); }) / 1e6);
  out.Counter(prefix + "transactions", "Transactions buffered.",
              sum([](auto& b) { return b.stats.transactions; }));
  out.Counter(prefix + "store_produce_seq", "The number of the last entry buffered.",
              sum([](auto& b) { return b.stats.put.entries; }) - 1);
  out.Counter(prefix + "store_consume_seq", "The number of the last entry that has left a buffer.",
              sum([](auto& b) { return b.stats.put.entries - b.entries; }) - 1);
  out.Counter(prefix + "store_produce_mem", "Bytes buffered.",
              sum([](auto& b) { return b.stats.put.bytes; }));
  out.Counter(prefix + "store_consume_mem", "Bytes that have left a buffer.",
              sum([](auto& b) { return b.stats.put.bytes - b.bytes; }));
  using stream::StreamStats;
  for (const auto& [name, stage] :
       {std::pair("put", &StreamStats::put), std::pair("get", &StreamStats::got),
        std::pair("ack", &StreamStats::acked)}) {
    int64_t delay = 0;
    double rows = 0;
    for (const auto& [id, consumer] : report.consumers) {
      const StreamStats::Stage& reached = consumer.buffer.stats.*stage;
      rows += static_cast<double>(reached.rows);
      if (reached.time != 0) delay = std::max<int64_t>(delay, std::time(nullptr) - reached.time);
    }
    out.Counter(prefix + name + "_rows", "Rows that got there.", rows);
    out.Gauge(prefix + name + "_delay",
              "Milliseconds since the last change that got there was made.", delay * 1000);
  }
  int64_t delay = 0;
  for (const auto& [id, consumer] : view.consumers)
    delay = std::max(delay, consumer.stages[0].behind.value_or(Distance()).seconds);
  out.Gauge(prefix + "traffic_delay", "Milliseconds that reading lags behind the source.",
            delay * 1000);
}

void AddConsumer(Families& out, const destination::Report& report, int16_t id,
                 const ConsumerView& view) {
  const stream::EntryBuffer::Reading& buffer = report.consumers.at(id).buffer;
  for (const StageView& stage : view.stages) {
    if (!stage.behind) continue;
    const Labels at = {{"stage", std::string(stage.name)}};
    out.Gauge("millrace_lag_seconds", "How long the source has been ahead of that stage.",
              stage.behind->seconds, at);
    out.Gauge("millrace_lag_bytes", "Binlog between that stage and the source's end.",
              stage.behind->bytes, at);
  }
  if (view.seconds_to_purge) {
    out.Gauge("millrace_time_to_purge_seconds",
              "Until the source may purge what the consumer still needs.", *view.seconds_to_purge);
  }
  if (const auto& snapshot = report.consumers.at(id).snapshot) {
    out.Gauge("millrace_snapshot_state", "1 for the state of its latest snapshot.", 1,
              {{"state", NameOf(snapshot->state)}});
    out.Gauge("millrace_snapshot_rows", "Rows of that snapshot that are acknowledged.",
              snapshot->rows);
    out.Gauge("millrace_snapshot_expected_rows", "The source's estimate of all its rows.",
              snapshot->expected_rows);
    if (snapshot->seconds_left)
      out.Gauge("millrace_snapshot_time_left_seconds", "At its rate so far.",
                *snapshot->seconds_left);
  }
  const auto status = report.status.consumers.find(id);
  out.Gauge("millrace_consumer_active", "1 if it has sent a request lately.",
            status != report.status.consumers.end() &&
                status->second.state != coordinator::ConsumerState::kAway);
  const auto room = static_cast<double>(report.buffer.entries);
  out.Gauge("millrace_buffer_bytes", "Entries that the buffer holds.", buffer.bytes);
  out.Gauge(
      "millrace_buffer_use_ratio", "Of its entries or bytes, whichever is more.",
      std::max(static_cast<double>(buffer.entries),
               static_cast<double>(buffer.bytes) / static_cast<double>(report.buffer.unit_bytes)) /
          room);
  out.Gauge("millrace_open_batches", "Handed out, and not acknowledged.", buffer.open_batches);
  for (const auto& [name, stage] :
       {std::pair("read", buffer.stats.put), std::pair("delivered", buffer.stats.got),
        std::pair("acked", buffer.stats.acked)}) {
    out.Counter("millrace_rows_total", "Rows that got to that stage, with repeats.", stage.rows,
                {{"stage", name}});
  }
  out.Counter("millrace_replays_total", "Times that open batches were dropped, to come again.",
              buffer.stats.replays);
  out.Counter("millrace_reconnects_total", "Binlog connections that followed a failure.",
              buffer.stats.reconnects);
}

Labels LabelsOf(const destination::Report& report, int16_t id) {
  Labels labels = {{"destination", report.name}, {"client", std::to_string(id)}};
  const auto status = report.status.consumers.find(id);
  const bool runs = status != report.status.consumers.end() && !status->second.output.empty();
  if (std::string output = runs ? status->second.output : report.record->OutputOf(id);
      !output.empty())
    labels.push_back({"output", std::move(output)});
  return labels;
}

// These are also for an output that has no cursor yet.
void AddState(Families& out, const destination::Report& report, int16_t id,
              const coordinator::ConsumerStatus& status) {
  out.Gauge("millrace_consumer_connected",
            "1 if it has a connection to its client, broker or target.", status.connected == true);
  const std::string name = status.output.empty() ? report.record->OutputOf(id) : status.output;
  if (name.empty()) return;
  const auto stored = report.record->outputs.find(name);
  const bool is_stored = stored != report.record->outputs.end();
  out.Gauge("millrace_output_paused", "1 while an operator has paused it, or its destination.",
            status.state == coordinator::ConsumerState::kPaused);
  out.Gauge("millrace_set_aside_rows", "Rows that it lacks until they are retried.",
            is_stored ? stored->second.set_aside.size() : 0);
  if (!status.problem.empty())
    out.Gauge("millrace_output_blocked", "1 while it is stopped, with the cause.", 1,
              {{"reason", status.problem.label()}});
}

void AddDestination(Families& out, const DestinationView& view) {
  const destination::Report& report = view.report;
  out.labels = {{"destination", report.name}};
  AddCanalsClients(out, report.traffic);
  out.Gauge("millrace_leader", "1 if this node leads it, 0 if it stands by.", report.leads);
  if (report.status.troubled()) {
    out.Gauge("millrace_blocked", "1 while it is stopped, with the cause.", 1,
              {{"reason", report.status.problem.label()}});
  }
  if (report.leads || report.status.state == coordinator::DestinationState::kPaused) {
    out.Gauge("millrace_paused", "1 while an operator has paused it.",
              !report.leads || report.record->paused);
  }
  if (!report.leads) return;
  AddCanalsInstance(out, view);
  out.Gauge("millrace_term", "The leader's term; 0 on a single node.", report.term);
  out.Gauge("millrace_warnings", "Settings that drifted, and other things that the status names.",
            report.status.warnings.size());
  out.Gauge("millrace_source_up", "1 if the last look at its binlog succeeded.",
            view.source.has_value());
  if (view.source) {
    out.Gauge("millrace_source_binlog_bytes", "The binlog that the source has.",
              view.source->bytes);
    out.Gauge("millrace_source_retention_seconds", "How long it keeps a file; 0 for ever.",
              view.source->retention_seconds);
  }
  if (report.drifted_tables) {
    out.Gauge("millrace_schema_drift_tables",
              "Tables whose model differed from the source when last compared.",
              *report.drifted_tables);
  }
  for (const auto& [id, consumer] : view.consumers) {
    out.labels = LabelsOf(report, id);
    AddConsumer(out, report, id, consumer);
  }
  for (const auto& [id, status] : report.status.consumers) {
    out.labels = LabelsOf(report, id);
    AddState(out, report, id, status);
  }
}

void AddProcess(Families& out) {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  out.Counter("process_cpu_seconds_total", "User and system time.",
              seconds(usage.ru_utime) + seconds(usage.ru_stime));
  int64_t all_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  out.Gauge("process_resident_memory_bytes", "Resident memory.",
            resident_pages * ::sysconf(_SC_PAGESIZE));
  out.Gauge("millrace_build_info", "Always 1.", 1, {{"version", MILLRACE_VERSION}});
}

}  // namespace

std::vector<prometheus::MetricFamily> SeriesOf(const std::vector<DestinationView>& views,
                                               std::optional<bool> zookeeper_up) {
  Families out;
  AddProcess(out);
  if (zookeeper_up) out.Gauge("millrace_zookeeper_up", "1 while it is connected.", *zookeeper_up);
  for (const DestinationView& view : views) AddDestination(out, view);
  return out.Take();
}

std::vector<prometheus::MetricFamily> ApplySeries(const std::string& destination,
                                                  const apply::Applier::Progress& progress,
                                                  const client::Stats& stats) {
  std::vector<prometheus::MetricFamily> families;
  const auto add = [&](const std::string& name, const char* help, auto value) {
    const auto number = static_cast<double>(value);
    families.push_back(
        {"millrace_apply_" + name,
         help,
         name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge,
         {{.label = {{"destination", destination}}, .counter = {number}, .gauge = {number}}}});
  };
  add("transactions_total", "Source transactions applied.", progress.transactions);
  add("rows_total", "Row changes applied.", progress.rows);
  add("repeats_total", "Transactions that came again, and were passed over.", progress.repeats);
  add("retries_total", "Attempts that failed, and were repeated.", stats.retries);
  add("connections_total", "Connections to a leader.", stats.connections);
  add("calls_total", "Groups that a worker has handled.", stats.handler_calls);
  add("call_seconds_total", "The time that they took.", stats.handler_seconds);
  add("connected", "1 while it consumes.", !stats.server.empty());
  add("paused", "1 while DDL waits for an operator.", progress.paused);
  add("lag_seconds", "The age of the oldest fetched transaction that is not applied.",
      stats.lag_seconds);
  add("queued_transactions", "Fetched, and not yet applied with all before them.",
      stats.queued_units);
  add("worker_skew", "The busiest worker's time over the mean.", stats.skew);
  return families;
}

}  // namespace millrace::monitor
