#include "server/cluster/candidacy.h"

#include <spdlog/spdlog.h>

#include "base/journal.h"
#include "base/lookout.h"
#include "base/text.h"
#include "base/threads.h"
#include "coordinator/meta_file.h"
#include "coordinator/zk_cursor_store.h"
#include "server/destination/definition.h"
#include "server/destination/destination.h"
#include "server/destination/takeover.h"

namespace millrace::cluster {
namespace {

using coordinator::Gate;
using coordinator::Time;

constexpr Time kBusyLook = std::chrono::milliseconds(50);
constexpr Time kPlansLook = std::chrono::seconds(1);
constexpr Time kAfterFailure = std::chrono::milliseconds(250);

void Tell(spdlog::level::level_enum level, const std::string& destination,
          const std::string& text) {
  spdlog::log(level, "[{}] {}", destination, text);
  Journal::OfProcess().Add({destination, "lead", text});
}

std::string StatesOf(const coordinator::LeaderStatus& status) {
  std::string states = status.state;
  for (const auto& [id, consumer] : status.consumers) states += consumer.state;
  return states;
}

}  // namespace

Candidacy::Candidacy(coordinator::ZooKeeper& keeper, Leases& leases, coordinator::Member member,
                     config::DestinationSettings settings, std::shared_ptr<Mailbox> mailbox)
    : keeper_(keeper),
      leases_(leases),
      member_(std::move(member)),
      settings_(std::move(settings)),
      files_(destination::DefinitionOf(settings_)),
      mailbox_(std::move(mailbox)),
      election_(keeper, settings_.name, member_.address),
      definitions_(keeper, election_.tree()),
      deputies_(keeper, election_.tree(), member_.address, [this] { return FindUnfitness(); }) {
  CreateFolder(settings_.data_folder);  // Large transactions wait there.
  keeper_.Listen(election_.tree().root(), mailbox_->wakeup);
  thread_ = StartThread([this] { Run(); });
}

Candidacy::~Candidacy() { Candidacy::Join(); }

std::shared_ptr<destination::Destination> Candidacy::Current() const {
  const std::lock_guard lock(mutex_);
  return destination_;
}

bool Candidacy::Close() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
  return left_cleanly_;
}

void Candidacy::Join() {
  Candidacy::Close();
  retiring_.clear();
}

std::unique_ptr<coordinator::CursorStore> Candidacy::OpenCursors(
    std::shared_ptr<coordinator::Term> term) const {
  return std::make_unique<coordinator::ZkCursorStore>(keeper_, settings_.name,
                                                      settings_.source.address(), std::move(term));
}

void Candidacy::Run() {
  Retry log;
  for (std::optional<Time> wait = Time(); Wait(wait);) {
    try {
      wait = Step();
      if (election_.address_is_taken()) {
        log.Report(ErrorKind::kUnavailable,
                   fmt::format("[{}] another session has this node's address; an earlier process "
                               "is waited out, but two nodes need their own canal.register.ip",
                               settings_.name));
      } else {
        log.Succeed();
      }
    } catch (const std::exception& failure) {
      // The node reports a lost connection once for all destinations.
      if (keeper_.session().connected) {
        log.Report(KindOf(failure), fmt::format("[{}] {}", settings_.name, failure.what()));
      }
      wait = kAfterFailure;
    }
    if (!term_) continue;
    if (term_->ended()) {
      RetireAfterLoss();
    } else if (const Gate gate = term_->gate(); std::exchange(gate_, gate) != gate) {
      destination_->WakeWaitingGets();
    }
  }
  Leave();
}

bool Candidacy::IsPublished(coordinator::LeaderStatus status) const {
  return published_ && published_->IsCloseTo(std::move(status));
}

bool Candidacy::Wait(std::optional<Time> time) {
  const std::stop_token stop = stop_.get_token();
  const Time period = coordinator::Term::RenewalPeriod(keeper_);
  if (time || !term_ || period == Time())
    return mailbox_->wakeup->WaitFor(stop, time.value_or(Time()));
  return Lookout::OfProcess().Sleep(stop, *mailbox_->wakeup, period, [this] {
    return term_->gate() != Gate::kOpen || term_->is_overdue() ||
           !IsPublished(destination_->Status());
  });
}

std::optional<Time> Candidacy::Step() {
  if (!adopted_) AdoptMetaFile();
  FollowDefinition();
  coordinator::LeaderStatus status;
  if (term_) status = destination_->Status();
  if (!published_ || StatesOf(*published_) != StatesOf(status)) election_.RenewSoon();
  bool publishes = false;
  const Time wait = election_.Step([&] {
    publishes = true;
    published_.reset();  // The write may fail.
    return status.ToText();
  });
  if (publishes) published_ = status;
  FollowTerm();
  if (term_) {
    Lead();
    if (!term_) return Time();
  } else if (const std::string& leader = election_.running().address; !leader.empty()) {
    if (std::exchange(leader_, leader) != leader) {
      Tell(spdlog::level::info, settings_.name, fmt::format("stands by; {} leads", leader));
    }
    if (!election_.address_is_taken()) deputies_.StandBy();
  } else if (!defined_ && !election_.address_is_taken()) {
    deputies_.StandBy();  // Its answer tells why the lead stays vacant.
  }
  const bool starting = term_ && status.state == "starting";
  if (starting || deputies_.busy()) return std::min(wait, kBusyLook);
  if (deputies_.has_plans()) return std::min(wait, kPlansLook);
  if (term_ && !status.troubled() && IsPublished(status)) return std::nullopt;
  return wait;
}

void Candidacy::AdoptMetaFile() {
  coordinator::MetaFile(settings_.data_folder, settings_.name, {}).MoveInto(*OpenCursors(nullptr));
  adopted_ = true;
}

void Candidacy::FollowDefinition() {
  std::optional<config::DestinationSettings> defined;
  std::string obstacle;
  try {
    const coordinator::DefinitionRecord& record = definitions_.Join(member_, files_);
    if (const auto stale = record.Staleness(member_.address);
        std::exchange(staleness_, stale) != stale) {
      if (stale) Tell(spdlog::level::warn, settings_.name, *stale);
    }
    if (definition_ == record.current) return;
    if (definition_) {
      Tell(spdlog::level::info, settings_.name,
           fmt::format(
               "goes by revision {} of its definition, which changes {}", record.revision,
               millrace::Join(coordinator::DifferingKeys(*definition_, record.current), ", ")));
    }
    config::DestinationSettings settings = destination::WithDefinition(settings_, record.current);
    destination::RequireValid(settings);
    defined = std::move(settings);
    definition_ = record.current;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    definition_.reset();
    obstacle = error.what();
    if (obstacle == obstacle_) return;
    Tell(spdlog::level::err, settings_.name, "cannot lead: " + obstacle);
  }
  election_.set_eligible(defined.has_value());
  {
    const std::lock_guard lock(mutex_);
    defined_ = std::move(defined);
    obstacle_ = std::move(obstacle);
  }
  deputies_.Reset();
  if (term_) HandOver(defined_ ? member_.address : "", "its definition has changed");
}

std::string Candidacy::FindUnfitness() const {
  std::unique_lock lock(mutex_);
  if (!defined_) return obstacle_;
  const config::DestinationSettings settings = *defined_;
  lock.unlock();
  return destination::FindUnfitness(settings, *OpenCursors(nullptr), stop_.get_token());
}

void Candidacy::FollowTerm() {
  if (term_ && term_->ended()) RetireAfterLoss();
  if (term_ || !election_.term() || election_.term()->ended()) return;
  FollowDefinition();  // What was read before the claim may have come from a server that lags.
  std::shared_ptr<destination::Destination> destination;
  try {
    if (!defined_) Fail(ErrorKind::kRefused, "cannot lead: {}", obstacle_);
    destination = std::make_shared<destination::Destination>(
        *defined_, OpenCursors(election_.term()), election_.term());
  } catch (const std::exception&) {
    election_.Release("");
    throw;
  }
  term_ = election_.term();
  leases_.Keep(term_);
  published_.reset();
  Tell(spdlog::level::info, settings_.name, fmt::format("leads, in term {}", term_->number()));
  deputies_.Reset();
  leader_.clear();
  const std::lock_guard lock(mutex_);
  destination_ = std::move(destination);
}

void Candidacy::Lead() {
  if (const coordinator::Running running = election_.running(); !running.active) {
    return HandOver(running.successor, "it was asked to");
  }
  {
    const std::lock_guard lock(mailbox_->mutex);
    if (!mailbox_->successor.empty()) deputies_.Offer(std::exchange(mailbox_->successor, ""));
  }
  if (const auto handover = deputies_.Lead(*term_, destination_->Status().troubled())) {
    HandOver(handover->successor, handover->reason);
  }
}

void Candidacy::HandOver(const std::string& successor, const std::string& reason) {
  Tell(spdlog::level::info, settings_.name,
       fmt::format("hands over{}, since {}", successor.empty() ? "" : " to " + successor, reason));
  Retire();
  election_.Release(successor);
}

void Candidacy::RetireAfterLoss() {
  Tell(spdlog::level::warn, settings_.name,
       fmt::format("has lost the lead of term {}", term_->number()));
  Retire();
}

// False if the cursors could not be written.
bool Candidacy::Retire() {
  const bool saved = destination_->Close();
  std::exchange(term_, nullptr)->End();
  deputies_.Reset();
  std::erase_if(retiring_, [](const std::future<void>& joining) {
    return joining.wait_for(Time()) == std::future_status::ready;
  });
  std::unique_lock lock(mutex_);
  const std::shared_ptr<destination::Destination> old = std::move(destination_);
  lock.unlock();
  try {
    retiring_.push_back(RunAsync([old] { old->Join(); }));
  } catch (const Error&) {
    old->Join();
  }
  return saved;
}

void Candidacy::Leave() try {
  if (term_) left_cleanly_ = Retire();
  election_.Withdraw();
  election_.Release("");
} catch (const std::exception& failure) {
  spdlog::debug("[{}] its nodes go when the session does: {}", settings_.name, failure.what());
}

}  // namespace millrace::cluster
