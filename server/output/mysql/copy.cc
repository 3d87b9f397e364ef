#include "server/output/mysql/copy.h"

#include <spdlog/spdlog.h>

#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/retry.h"
#include "base/text.h"
#include "client/consumer.h"
#include "server/apply/applier.h"
#include "server/apply/command_options.h"
#include "server/apply/housekeeping.h"
#include "server/apply/records/record_admin.h"
#include "server/apply/records/record_tables.h"
#include "server/output/mysql/blocking_row.h"
#include "server/output/mysql/local_link.h"
#include "server/output/mysql/loop_guard.h"
#include "server/output/mysql/target_checks.h"

namespace millrace::output {
namespace {

// The applier words its advice for the command line.
std::string InOutputsWords(std::string text, const config::OutputSettings& settings) {
  const std::string id = std::to_string(settings.client_id);
  const auto command = [&settings](const char* action) {
    return fmt::format("millrace output {} {}", action, settings.name);
  };
  const std::vector<std::pair<std::string, std::string>> words = {
      {"--client-id " + id, "--output " + settings.name},
      {"millrace apply --target URL --approve", command("approve")},
      {"millrace apply --target URL --skip", command("skip")},
      {"pass --allow-", "set --allow-"},
      {"--allow-triggers", settings.key("allowTriggers")},
      {"--allow-empty-target", settings.key("allowEmptyTarget")},
      {"--client-id", settings.key("clientId")},
      {"--filter", settings.key("filter")},
      {"--map", settings.key("map")},
      {"--ddl", settings.key("ddl")}};
  for (const auto& [option, key] : words) boost::replace_all(text, option, key);
  return text;
}

// The error of a connection does not say which server that was to.
std::string NamingTarget(const std::exception& failure, const config::MysqlSettings& target) {
  const std::string address = target.address().ToString();
  const std::string text = failure.what();
  const bool is_anonymous =
      TypeOf(failure).cause == Cause::kSourceUnreachable && text.find(address) == std::string::npos;
  return is_anonymous ? fmt::format("the target {}: {}", address, text) : text;
}

apply::ApplySettings ApplySettingsOf(const config::OutputSettings& settings,
                                     const Output::Context& context) {
  const config::CopySettings& copy = settings.copy.value();
  apply::ApplySettings applied{.target = copy.target,
                               .destination = context.destination,
                               .client_id = settings.client_id,
                               .mapping = RulesOf(copy.mapping),
                               .ddl = apply::ParseDdlPolicy(copy.ddl),
                               .workers = copy.workers,
                               .allows_triggers = copy.allows_triggers,
                               .allows_empty_target = copy.allows_empty_target};
  applied.target.reply_timeout = apply::kTargetPatience;

  try {
    (void)apply::Mapping(applied.mapping);
  } catch (const Error& error) {
    throw config::BadKey(settings.key("map"), InOutputsWords(error.what(), settings));
  }
  return applied;
}

class Copy : public Output {
 public:
  Copy(const config::OutputSettings& settings, Context context)
      : settings_(settings),
        context_(std::move(context)),
        applied_(ApplySettingsOf(settings, context_)) {}

  void Run(Host& host, const std::stop_token& stop) override {
    const LogScope scope(reword_);
    Retry retry;
    do {
      const auto began = std::chrono::steady_clock::now();
      try {
        Attempt(host, stop);
      } catch (const std::exception& failure) {
        if (stop.stop_requested()) return;
        const std::string reason =
            InOutputsWords(NamingTarget(failure, applied_.target), settings_);
        if (std::chrono::steady_clock::now() - began > kLongestPause) retry.Succeed();
        retry.Report(KindOf(failure), reason);
        const MutexLock lock(mutex_);
        failure_ = reason;
      }
    } while (SleepFor(stop, std::min<Clock::Duration>(retry.NextDelay({}), kLongestPause)));
  }

  stream::SinkMaker SinkMaker() const override { return nullptr; }

  coordinator::Problem problem() const override {
    const MutexLock lock(mutex_);
    if (running_ != nullptr) {
      if (running_->applier.progress().paused) {
        return {
            fmt::format("a statement is held for an operator; see `millrace output statements {}`",
                        settings_.name),
            Cause::kHeldDdl};
      }
      const client::Stats stats = running_->consumer.stats();
      // The last attempt's failure stands until this one has got past all that it has fetched.
      const bool has_recovered = std::chrono::steady_clock::now() > running_->since + kProbation &&
                                 !stats.server.empty() &&
                                 (stats.queued_units == 0 || stats.units_done > 0);
      if (!stats.problem.empty()) return {InOutputsWords(stats.problem, settings_), Cause::kTarget};
      if (has_recovered) {
        failure_.clear();
        said_.clear();
      }
    }
    return {failure_, Cause::kTarget};
  }

  bool connected() const override {
    const MutexLock lock(mutex_);
    return running_ != nullptr && !running_->consumer.stats().server.empty();
  }

 private:
  struct Running {
    const apply::Applier& applier;
    const client::Consumer& consumer;
    std::chrono::steady_clock::time_point since = std::chrono::steady_clock::now();
  };

  static constexpr std::chrono::seconds kLongestPause{5};
  static constexpr std::chrono::seconds kProbation{1};
  static constexpr size_t kMostSaid = 100;

  void Attempt(Host& host, const std::stop_token& stop) {
    apply::ApplySettings applied = applied_;
    applied.target.stop = stop;
    blocking_.BeginAttempt();
    applied.set_aside = [this](const BadRow& row) {
      return blocking_.Offer(row, context_.set_aside);
    };
    RequireNoOtherApplier(context_.destination, settings_, applied.target,
                          [&host](int16_t id) { return host.IsOutput(id); });
    // This comes before any write, and before any advice to empty the target's tables. An outage
    // is left for the later steps, which can tell whose it is.
    LoopGuards guards(host, context_.filter, settings_, applied.target);
    if (const auto guard = guards.CurrentIfReachable(); guard && guard->is_related())
      guard->Require(host.ListTables());
    apply::Applier applier(applied);
    client::Options options{.servers = {"its-destination"},
                            .filter = SubscriptionOf(settings_).filter,
                            .most_units_per_call = settings_.copy->group,
                            .spill_folder = context_.spill_folder};
    options.open_link = [&](const client::Options& prepared, const std::stop_token& cut) {
      auto link = std::make_unique<LocalLink>(host, prepared, cut);
      if (!link->subscribed().has_cursor) RefuseForeignRecords();
      return link;
    };
    options.log = [this, &stop](std::string_view line) {
      if (stop.stop_requested()) return;
      const LogScope scope(reword_);
      if (!line.starts_with("consuming from")) return spdlog::warn("{}", line);
      spdlog::info("applies to {}", applied_.target.address().ToString());
    };
    applier.Prepare(options);
    CopyStart start = host.StartOfCopy();
    start.loads = start.loads && !options.copy_hooks.resumes();
    if (start.loads || start.map_change) {
      const std::vector<tsdb::TableName> tables = host.ListTables();
      guards.Current()->Require(tables);
      RequireSoundStart(settings_, host.source(), applied.target, start, tables);
    }
    apply::RunningLock running_lock(
        applied.target, apply::RecordName(context_.destination, settings_.client_id), stop);
    running_lock.Renew();
    client::Consumer consumer(options, [&](const client::Work& work) {
      const LogScope scope(reword_);
      const std::shared_ptr<const LoopGuard> guard = guards.Current();
      for (const client::Unit* unit : work.units) guard->Require(*unit);
      applier.Handle(work);
    });
    const auto housekeeping = apply::StartHousekeeping(applier, running_lock, reword_);
    const Running running{applier, consumer};
    Show(&running);
    try {
      consumer.Run(stop);
    } catch (...) {
      Show(nullptr);
      throw;
    }
    Show(nullptr);
  }

  // This comes before the applier takes the fence, which may be another installation's.
  [[noreturn]] void RefuseForeignRecords() const {
    const std::string record = apply::RecordName(context_.destination, settings_.client_id);
    Fail(ErrorKind::kRefused,
         "the target has applied changes as {0}, but this server has no cursor of that copy. If "
         "another installation "
         "writes there, remove this output and add it with an unused {1}. If the cursor was lost, "
         "run `millrace cursor "
         "set TIME --output {2}` with a time shortly before the copy stopped. To start over, empty "
         "the copy and run "
         "`millrace apply --target URL --forget {0}`",
         record, settings_.key("clientId"), settings_.name);
  }

  void Show(const Running* running) {
    const MutexLock lock(mutex_);
    running_ = running;
  }

  const config::OutputSettings& settings_;
  const Context context_;
  const LogScope::Reword reword_ = [this](std::string_view line) {
    // The destination's own lines have their label.
    if (line.starts_with('[')) return std::string(line);
    // A blocked output says the same at each attempt.
    if (const MutexLock lock(mutex_);
        !failure_.empty() && said_.size() < kMostSaid && !said_.emplace(line).second)
      return std::string();
    return LabelOf(context_, settings_) + " " + InOutputsWords(std::string(line), settings_);
  };
  const apply::ApplySettings applied_;
  BlockingRow blocking_;

  mutable Mutex mutex_;
  const Running* running_ GUARDED_BY(mutex_) = nullptr;
  mutable std::string failure_ GUARDED_BY(mutex_);
  mutable std::set<std::string> said_ GUARDED_BY(mutex_);  // The log lines since that failure.
};

}  // namespace

std::unique_ptr<Output> OpenCopy(const config::OutputSettings& settings, Output::Context context) {
  return std::make_unique<Copy>(settings, std::move(context));
}

void ProbeTarget(const config::OutputSettings& settings, const std::stop_token& stop) {
  config::MysqlSettings target = settings.copy.value().target;
  target.stop = stop;
  apply::TargetSession(target).Use([](mysql::SqlConnection&) {});
}

}  // namespace millrace::output
