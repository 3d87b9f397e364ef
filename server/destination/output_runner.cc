#include "server/destination/output_runner.h"

#include <spdlog/spdlog.h>

#include "base/threads.h"

namespace millrace::destination {

OutputRunner::OutputRunner(Plan plan, output::Output::Context context, Owner& owner,
                           Delivery& delivery)
    : plan_(std::move(plan)),
      destination_(context.destination),
      owner_(owner),
      delivery_(delivery),
      obstacle_(plan_.conflict.empty() ? plan_.settings.obstacle : plan_.conflict) {
  const config::OutputSettings& settings = plan_.settings;
  const std::string label = output::LabelOf(context, settings);
  if (!settings.name.empty())
    context.set_aside = [&owner, settings](const BadRow& row) {
      return owner.SetRowAside(settings, row);
    };
  try {
    if (obstacle_.empty() && !plan_.paused) output_ = output::Open(settings, std::move(context));
  } catch (const Error& error) {
    obstacle_ = error.what();
  }
  if (!obstacle_.empty()) spdlog::error("{} cannot run: {}", label, obstacle_);
}

void OutputRunner::Start() try {
  ShowRefusal(nullptr);
  thread_ = StartThread([this] {
    Run();
    finished_ = true;
  });
} catch (const Error& error) {
  ShowRefusal(&error);
  throw;
}

void OutputRunner::Run() {
  const std::stop_token stop = stop_.get_token();
  const config::OutputSettings& settings = plan_.settings;
  if (!plan_.conflict.empty() || settings.type.empty()) return;
  do {
    try {
      if (!settings.name.empty()) owner_.PlaceOutput(settings);
      ShowRefusal(nullptr);
      if (output_) output_->Run(*this, stop);
      return;
    } catch (const std::exception& failure) {
      if (stop.stop_requested() || delivery_.stopped()) return;
      ShowRefusal(&failure);
      retry_.Report(KindOf(failure), fmt::format("[{}] output {} waits: {}", destination_,
                                                 settings.name, failure.what()));
    }
  } while (retry_.Wait(stop));
}

void OutputRunner::ShowRefusal(const std::exception* failure) {
  const MutexLock lock(mutex_);
  refusal_ = failure != nullptr ? std::optional(ToError(*failure)) : std::nullopt;
}

stream::StreamSetup OutputRunner::SetupOfReader() const {
  const config::OutputSettings& settings = plan_.settings;
  return {settings.name.empty() ? fmt::format("[{}] client {}", destination_, id())
                                : fmt::format("[{}] output {}", destination_, settings.name),
          output_ ? output_->SinkMaker() : nullptr, settings.takes_snapshot,
          settings.snapshot_rate};
}

void OutputRunner::Describe(coordinator::ConsumerStatus& status) const {
  using enum coordinator::ConsumerState;
  const config::OutputSettings& settings = plan_.settings;
  const Cause own_cause = settings.copy ? Cause::kTarget : Cause::kBroker;
  const auto show = [&status](coordinator::ConsumerState state, coordinator::Problem problem) {
    status.state = state;
    status.problem = std::move(problem);
  };
  status.output = settings.name;
  if (!settings.name.empty()) status.output_type = settings.type;
  status.connected = output_ && output_->connected();
  if (!settings.name.empty() && status.state == kReading && !*status.connected)
    status.state = kDisconnected;
  // A copy only repeats what its reader has said, while a broker's trouble is its own.
  const bool is_of_reader = settings.copy && !status.problem.empty();
  if (const auto problem = output_ ? output_->problem() : coordinator::Problem();
      !problem.empty() && !is_of_reader)
    show(kBlocked, problem);
  if (const MutexLock lock(mutex_); refusal_)
    show(refusal_->kind() == ErrorKind::kUnavailable ? kInterrupted : kBlocked,
         {refusal_->what(), own_cause});
  if (!obstacle_.empty()) show(kBlocked, {obstacle_, own_cause});
  if (plan_.paused) show(kPaused, {});
}

Subscribed OutputRunner::Subscribe(bool resumes) try {
  Subscribed subscribed = owner_.SubscribeOutput(plan_.settings, resumes);
  ShowRefusal(nullptr);
  return subscribed;
} catch (const Error& error) {
  // A failure of the whole destination has been reported as that.
  if (!plan_.settings.name.empty() && !delivery_.stopped()) ShowRefusal(&error);
  throw;
}

std::vector<tsdb::TableName> OutputRunner::ListTables() try {
  std::vector<tsdb::TableName> tables = owner_.ListTables(plan_.settings);
  ShowRefusal(nullptr);
  return tables;
} catch (const Error& error) {
  ShowRefusal(&error);  // Or the source's trouble would be taken for the target's.
  throw;
}

std::optional<Batch> OutputRunner::Get(Demand demand,
                                       std::weak_ptr<stream::EntryBuffer::Wake> wake) {
  if (draining_) return Batch();
  return delivery_.GetFull(id(), demand, std::move(wake), Delivery::Caller::kOutput);
}

void OutputRunner::Ack(int64_t batch_id, std::string_view receipt) {
  delivery_.Ack(id(), batch_id, receipt, Delivery::Caller::kOutput);
}

void OutputRunner::AckReleased() {
  delivery_.RequireLease();
  consumer()->buffer.AckReleased();
}

}  // namespace millrace::destination
