#include "server/cluster/elected_runner.h"

#include <spdlog/spdlog.h>

#include "base/event_log.h"
#include "base/idle_poller.h"
#include "base/text.h"
#include "base/threads.h"
#include "coordinator/managed_store.h"
#include "coordinator/meta_file.h"
#include "coordinator/succession.h"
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
  EventLog::OfProcess().Add({destination, "lead", text});
}

std::string StatesOf(const coordinator::LeaderStatus& status) {
  std::string states = NameOf(status.state);
  for (const auto& [id, consumer] : status.consumers) states += NameOf(consumer.state);
  return states;
}

}  // namespace

ElectedRunner::ElectedRunner(coordinator::ZooKeeper& zk, LeaseRenewer& leases,
                             coordinator::Member member, config::DestinationSettings settings)
    : zk_(zk),
      leases_(leases),
      member_(std::move(member)),
      first_settings_(std::move(settings)),
      files_(destination::DefinitionOf(settings_)),
      election_(zk, settings_.name, member_.address),
      definitions_(zk, election_.paths()),
      handover_policy_(zk, election_.paths(), member_.address, [this] { return FindUnfitness(); }) {
  CreateFolder(settings_.data_folder);  // Large transactions wait there.
  zk_.Listen(election_.paths().root(), wakeup_);
  thread_ = StartThread([this] { Run(); });
}

ElectedRunner::~ElectedRunner() { ElectedRunner::Join(); }

std::shared_ptr<destination::Destination> ElectedRunner::Current() const {
  const MutexLock lock(mutex_);
  return destination_;
}

// A destination of the admin API keeps its runner, so that no other node can lead in the meantime.
bool ElectedRunner::Update(const config::DestinationSettings& settings) {
  const bool is_managed = settings.revision != 0 && first_settings_.revision != 0;
  if (!is_managed && !destination::IsSameButForOutputs(first_settings_, settings)) return false;
  const MutexLock lock(mutex_);
  update_ = settings;
  wakeup_->Notify();
  return true;
}

bool ElectedRunner::Close() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
  return left_cleanly_;
}

void ElectedRunner::Join() {
  ElectedRunner::Close();
  retiring_.clear();
}

void ElectedRunner::OfferLead(const std::string& successor) {
  const MutexLock lock(mutex_);
  offered_to_ = successor;
  wakeup_->Notify();
}

std::unique_ptr<coordinator::CursorStore> ElectedRunner::OpenCursors(
    const config::DestinationSettings& settings, std::shared_ptr<coordinator::Term> term) const {
  return std::make_unique<coordinator::ZkCursorStore>(zk_, settings.name, settings.source.address(),
                                                      std::move(term));
}

void ElectedRunner::Run() {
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
      if (zk_.session().connected) {
        log.Report(KindOf(failure), fmt::format("[{}] {}", settings_.name, failure.what()));
      }
      wait = kAfterFailure;
    }
    if (!term_) continue;
    if (term_->ended()) {
      RetireAfterLoss();
    } else if (const Gate gate = term_->gate(); std::exchange(gate_, gate) != gate) {
      Current()->delivery().WakeWaitingGets();
    }
  }
  Leave();
}

bool ElectedRunner::IsPublished(coordinator::LeaderStatus status) const {
  return published_ && published_->IsCloseTo(std::move(status));
}

bool ElectedRunner::Wait(std::optional<Time> time) {
  const std::stop_token stop = stop_.get_token();
  const Time period = coordinator::Term::RenewalPeriod(zk_);
  if (time || !term_ || period == Time()) return wakeup_->WaitFor(stop, time.value_or(Time()));
  IdlePoller::OfProcess().Sleep(stop, *wakeup_, period, [this] {
    return term_->gate() != Gate::kOpen || term_->is_overdue() || !IsPublished(Current()->Status());
  });
  return !stop.stop_requested();
}

std::optional<Time> ElectedRunner::Step() {
  if (!adopted_) AdoptMetaFile();
  FollowDefinition();
  coordinator::LeaderStatus status;
  if (term_) status = Current()->Status();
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
    if (!election_.address_is_taken()) handover_policy_.StandBy();
  } else if (!definition_ && !election_.address_is_taken()) {
    handover_policy_.StandBy();  // Its answer lets `status` say why nobody leads.
  }
  const bool starting = term_ && status.state == coordinator::DestinationState::kStarting;
  if (starting || handover_policy_.busy()) return std::min(wait, kBusyLook);
  if (handover_policy_.has_plans()) return std::min(wait, kPlansLook);
  if (term_ && has_outputs_ && !outdated_.empty()) return std::min(wait, kPlansLook);
  if (term_ && !status.ServesNobody() && IsPublished(status)) return std::nullopt;
  return wait;
}

void ElectedRunner::AdoptMetaFile() {
  coordinator::MetaFile(settings_.data_folder, settings_.name, {})
      .MoveInto(*OpenCursors(settings_, nullptr));
  adopted_ = true;
}

bool ElectedRunner::TakeUpdate() {
  MutexLock lock(mutex_);
  if (!update_) return false;
  settings_ = *std::exchange(update_, std::nullopt);
  lock.unlock();
  files_ = destination::DefinitionOf(settings_);
  definitions_.Rejoin();
  return true;
}

// Returns the cluster's current definition.
coordinator::Definition ElectedRunner::JoinDefinition() {
  const coordinator::DefinitionRecord& record = definitions_.Join(member_, files_);
  if (const auto stale = record.Staleness(member_.address);
      std::exchange(staleness_, stale) != stale) {
    if (stale) Tell(spdlog::level::warn, settings_.name, *stale);
  }
  if (definition_ && definition_ != record.current) {
    Tell(spdlog::level::info, settings_.name,
         fmt::format(
             "goes by revision {} of its definition, which changes {}", record.revision,
             millrace::Join(coordinator::DifferingKeys(*definition_, record.current), ", ")));
  }
  return record.current;
}

void ElectedRunner::FollowDefinition() {
  std::optional<config::DestinationSettings> defined;
  std::string obstacle;
  has_update_ |= TakeUpdate();
  try {
    coordinator::Definition current = JoinDefinition();
    if (!std::exchange(has_update_, false) && definition_ == current) return;
    config::DestinationSettings settings = destination::WithDefinition(settings_, current);
    destination::RequireValid(settings);
    defined = std::move(settings);
    definition_ = std::move(current);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    definition_.reset();
    obstacle = error.what();
    if (const MutexLock lock(mutex_); obstacle == obstacle_) return;
    Tell(spdlog::level::err, settings_.name, "cannot lead: " + obstacle);
  }
  election_.set_eligible(defined.has_value());
  MutexLock lock(mutex_);
  const bool goes_on = defined_ && defined && destination::IsSameButForOutputs(*defined_, *defined);
  defined_ = defined;
  obstacle_ = std::move(obstacle);
  lock.unlock();
  handover_policy_.Reset();
  if (!term_) return;
  if (!goes_on) return HandOver(definition_ ? member_.address : "", "its definition has changed");
  has_outputs_ = !defined->outputs.empty();
  if (has_outputs_) NoteOutdatedNodes();
  Current()->SetOutputs(*defined);
}

// It has just claimed the lead, so ZooKeeper shows it the latest. The Registry's news may still be
// on its way.
void ElectedRunner::RequireCurrentOwner() {
  const auto managed = coordinator::ZkManagedStore(zk_).Load(settings_.name);
  if (managed ? managed->should_run() && managed->current().number == settings_.revision
              : settings_.revision == 0)
    return;
  Fail(ErrorKind::kUnavailable, "waits for the admin API's latest change before it leads");
}

void ElectedRunner::NoteOutdatedNodes() {
  std::vector<std::string> outdated = coordinator::OutdatedCandidates(zk_, election_.paths());
  if (std::exchange(outdated_, outdated) != outdated && term_)
    Current()->SetOutdatedNodes(std::move(outdated));
}

// Any edit of the record raises the version of its state.
void ElectedRunner::FollowEdits() {
  if (has_outputs_ && !outdated_.empty()) NoteOutdatedNodes();
  const auto state = zk_.Get(election_.paths().state(), coordinator::Watch::kYes);
  if (state && std::exchange(state_version_, state->version) != state->version)
    Current()->TakeEditsSoon();
}

std::string ElectedRunner::FindUnfitness() const {
  MutexLock lock(mutex_);
  if (!defined_) return obstacle_;
  const config::DestinationSettings settings = *defined_;
  lock.unlock();
  return destination::FindUnfitness(settings, *OpenCursors(settings, nullptr), stop_.get_token());
}

void ElectedRunner::FollowTerm() {
  if (term_ && term_->ended()) RetireAfterLoss();
  if (term_ || !election_.term() || election_.term()->ended()) return;
  FollowDefinition();  // A read before the claim may have come from a ZooKeeper server that lags.
  std::shared_ptr<destination::Destination> destination;
  try {
    MutexLock lock(mutex_);
    if (!defined_) Fail(ErrorKind::kRefused, "cannot lead: {}", obstacle_);
    config::DestinationSettings settings = *defined_;
    lock.unlock();
    RequireCurrentOwner();
    has_outputs_ = !settings.outputs.empty();
    if (has_outputs_) NoteOutdatedNodes();
    destination = destination::Destination::Start(settings, OpenCursors(settings, election_.term()),
                                                  election_.term(), outdated_);
  } catch (const std::exception&) {
    election_.Release("");
    throw;
  }
  term_ = election_.term();
  leases_.Keep(term_);
  published_.reset();
  Tell(spdlog::level::info, settings_.name, fmt::format("leads, in term {}", term_->number()));
  handover_policy_.Reset();
  leader_.clear();
  const MutexLock lock(mutex_);
  destination_ = std::move(destination);
}

void ElectedRunner::Lead() {
  if (const coordinator::Running running = election_.running(); !running.active) {
    return HandOver(running.successor, "it was asked to");
  }
  FollowEdits();
  if (const MutexLock lock(mutex_); !offered_to_.empty())
    handover_policy_.Offer(std::exchange(offered_to_, ""));
  if (const auto handover = handover_policy_.Lead(*term_, Current()->Status().ServesNobody())) {
    HandOver(handover->successor, handover->reason);
  }
}

void ElectedRunner::HandOver(const std::string& successor, const std::string& reason) {
  Tell(spdlog::level::info, settings_.name,
       fmt::format("hands over{}, since {}", successor.empty() ? "" : " to " + successor, reason));
  Retire();
  election_.Release(successor);
}

void ElectedRunner::RetireAfterLoss() {
  Tell(spdlog::level::warn, settings_.name,
       fmt::format("has lost the lead of term {}", term_->number()));
  Retire();
}

// Stops the destination and ends its term. Returns false if the cursors could not be saved.
bool ElectedRunner::Retire() {
  const bool saved = Current()->Close();
  std::exchange(term_, nullptr)->End();
  handover_policy_.Reset();
  std::erase_if(retiring_, [](const std::future<void>& joining) {
    return joining.wait_for(Time()) == std::future_status::ready;
  });
  MutexLock lock(mutex_);
  const std::shared_ptr<destination::Destination> old = std::move(destination_);
  lock.unlock();
  try {
    retiring_.push_back(RunAsync([old] { old->Join(); }));
  } catch (const Error&) {
    old->Join();
  }
  return saved;
}

void ElectedRunner::Leave() try {
  if (term_) left_cleanly_ = Retire();
  election_.Withdraw();
  election_.Release("");
} catch (const std::exception& failure) {
  spdlog::debug("[{}] its nodes go when the session does: {}", settings_.name, failure.what());
}

}  // namespace millrace::cluster
