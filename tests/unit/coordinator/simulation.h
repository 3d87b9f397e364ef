#pragma once

#include <deque>
#include <random>

#include "coordinator/election.h"
#include "coordinator/succession.h"
#include "tests/support/fake_zk_client.h"
#include "tests/unit/coordinator/simulated_service.h"

namespace millrace::coordinator {

// Simulation runs a cluster and its operator under faults that a seed decides. A node has three
// threads, as in the server: for the election, the leases and the cursors. Any message to or from
// ZooKeeper may be delayed, while a nested turn lets the other threads and the clock go on.
class Simulation {
 public:
  Simulation(uint64_t seed, CaseCounts& stats)
      : random_(seed), checker_(ensemble_, paths_, stats), nodes_(2 + Below(3)) {}

  // Gives the invariant that was broken, or nothing.
  std::string Run() {
    for (size_t i = 0; i < nodes_.size(); ++i) Boot(i);
    while (faulty()) Turn();
    Recover();
    for (const Process& process : processes_) {
      if (process.zk.stale_reads() > 0) checker_.Count("a process read stale data");
    }
    return checker_.violation();
  }

 private:
  using FakeZkClient = testing::FakeZkClient;
  using Leg = FakeZkClient::Leg;
  using Link = FakeZkClient::Link;
  using Millis = std::chrono::milliseconds;

  static constexpr const char* kName = "example";
  static constexpr Time kFaultsLast = Millis(16'000);
  static constexpr Time kAfterFailure = Millis(250);
  static constexpr Time kFlushPeriod = Millis(1000);
  // A named successor's turn, those of two more dead nodes, and one retry.
  static constexpr Time kTurns = Millis(1000 + 2 * 250) + kAfterFailure;

  struct Thread {
    Time due{};
    bool busy = false;  // It is within a call, further up the stack.
  };

  struct Process {
    Process(testing::FakeEnsemble& ensemble, const std::string& address)
        : zk(ensemble), election(zk, kName, address) {}

    FakeZkClient zk;
    Election election;
    std::shared_ptr<SimulatedService> service;
    Thread elector;
    Thread renewer;
    Thread flusher;
    const SimulatedService* saving = nullptr;  // Set only while its own code runs.
    std::optional<Time> heals_at;
    bool killed = false;
    bool held = false;  // Frozen within a call, until that returns.
  };

  static std::string AddressOf(size_t node) { return fmt::format("10.0.0.{}:11111", node + 1); }
  // The standard's distributions differ between libraries, and a seed must not.
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  bool Chance(uint64_t percent) { return faulty() && Below(100) < percent; }
  Time UpTo(uint64_t millis) { return Millis(Below(millis)); }
  Time now() const { return ensemble_.now(); }
  bool faulty() const { return now() < faults_end_; }

  void Boot(size_t node) {
    Process& process = processes_.emplace_back(ensemble_, AddressOf(node));
    nodes_[node] = &process;
    process.zk.in_transit = [this, &process](Leg leg, const std::vector<Op>& ops) {
      const SimulatedService* saving = std::exchange(process.saving, nullptr);
      const bool arrives = Travel(&process, leg, ops) && !process.killed;
      process.saving = saving;
      if (arrives && saving != nullptr && leg == Leg::kRequest && IsSave(ops) &&
          !checker_.IsCurrent(saving->term())) {
        checker_.Count("a past term sent a write");
      }
      return arrives;
    };
    process.zk.on_commit = [this, &process](const std::vector<Op>& ops) {
      if (process.saving == nullptr || !IsSave(ops)) return;
      checker_.OnSaved(process.saving->term(), process.saving->edits());
      checker_.Count("a save landed");
    };
  }

  // Anything but the making of a folder.
  static bool IsSave(const std::vector<Op>& ops) {
    return std::ranges::any_of(
        ops, [](const Op& op) { return op.kind != Op::Kind::kCreate || !op.data.empty(); });
  }

  // False if the message is lost. `process` is null for the operator.
  bool Travel(Process* process, Leg leg, const std::vector<Op>& ops) {
    checker_.CheckGates();
    const bool commits = !ops.empty();
    if (Chance(process == nullptr ? 10 : commits ? 8 : 1)) {
      checker_.Count("others ran within a call");
      Turn();
    }
    if (commits && Chance(process == nullptr ? 20 : 2)) HoldUp(process);
    if (!Chance(commits ? 3 : Below(2))) return true;
    if (commits) checker_.Count(leg == Leg::kRequest ? "a commit was lost" : "its answer was lost");
    return false;
  }

  // Stops the calling thread, or its whole process, perhaps for longer than a session lasts.
  void HoldUp(Process* process) {
    const bool freezes = process != nullptr && Chance(60);
    if (freezes) {
      process->held = true;
      process->zk.SetFrozen(true);
    }
    const Time until = now() + UpTo(process == nullptr ? 2500 : 9000);
    while (now() < until && faulty()) Turn();
    if (!freezes) return;
    process->held = false;
    process->zk.SetFrozen(false);
    if (!process->killed && !ensemble_.IsAlive(process->zk.session().id)) {
      checker_.Count("a process froze within a call until its session was over");
    }
  }

  // Runs the threads that are due, then moves the clock to the next.
  void Turn() {
    if (Chance(7)) Disturb(Below(nodes_.size()));
    if (!operating_ && Chance(9)) Operate();
    const size_t first = Below(nodes_.size());
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const size_t node = (first + i) % nodes_.size();
      if (nodes_[node]->heals_at && now() >= *nodes_[node]->heals_at) Heal(node);
      Process& process = *nodes_[node];
      const bool flushes_first = Below(2) == 0;
      if (flushes_first) Flush(process);
      Elect(process);
      Renew(process);
      if (!flushes_first) Flush(process);
    }
    Time next = now() + Millis(500);
    for (Process* process : nodes_) {
      if (process->zk.Poll()) process->elector.due = now();
      if (CanRun(*process, process->elector)) next = std::min(next, process->elector.due);
      if (process->service && CanRun(*process, process->flusher)) {
        next = std::min(next, process->flusher.due);
      }
    }
    ensemble_.Advance(std::max<Time>(next - now(), Millis(1)));
    checker_.CheckGates();
  }

  static bool CanRun(const Process& process, const Thread& thread) {
    return !process.killed && !process.zk.frozen() && !thread.busy;
  }

  // `work` gives the time to wait.
  template <typename Work>
  void RunIfDue(Process& process, Thread& thread, const Work& work) {
    if (!CanRun(process, thread) || now() < thread.due) return;
    thread.busy = true;
    thread.due = Time::max();  // A watch may bring it forward meanwhile.
    Time wait = kAfterFailure;
    try {
      wait = work();
    } catch (const Error& error) {
      checker_.Require(error.kind() == ErrorKind::kUnavailable, error.what());
    }
    thread = {std::min(thread.due, now() + wait)};
    checker_.CheckGates();
  }

  void Elect(Process& process) {
    RunIfDue(process, process.elector, [&] {
      Election& election = process.election;
      const Time wait = election.Step([] { return "status"; });
      if (election.address_is_taken()) checker_.Count("a node waited out its former session");
      FollowTerm(process);
      if (!process.service || election.running().active) return wait;
      const std::string successor = election.running().successor;
      Flush(process);
      process.service.reset();
      election.Release(successor);
      checker_.Count("a leader handed over");
      return Time();
    });
  }

  void Renew(Process& process) {
    const std::shared_ptr<Term> term = process.election.term();
    if (!term) return;
    RunIfDue(process, process.renewer, [&] {
      Term::RenewAll(process.zk, {term});
      return Term::RenewalPeriod(process.zk);
    });
  }

  void FollowTerm(Process& process) {
    const std::shared_ptr<Term>& term = process.election.term();
    if (process.service && &process.service->term() == term.get()) return;
    process.service.reset();
    if (!term || process.killed) return;
    checker_.OnElected(process.zk, term);
    if (term->number() > 1) checker_.Count("the lead changed");
    process.service = std::make_shared<SimulatedService>(process.zk, kName, term, checker_);
    process.flusher.due = now();
  }

  void Flush(Process& process) {
    const std::shared_ptr<SimulatedService> service = process.service;
    if (!service) return;
    RunIfDue(process, process.flusher, [&] {
      const Gate gate = service->term().gate();
      if (gate == Gate::kPaused) checker_.Count("a gate was paused");
      if (gate == Gate::kShut && !service->term().ended()) checker_.Count("a lease ran out");
      const auto before = checker_.StoredOffset(InvariantChecker::kClients[0]);
      process.saving = service.get();
      // It is cleared however Work ends.
      const std::shared_ptr<void> guard(nullptr, [&process](void*) { process.saving = nullptr; });
      const bool stored = service->Work(Chance(30));
      served_ = stored && checker_.StoredOffset(InvariantChecker::kClients[0]) > before;
      return stored ? kFlushPeriod : kAfterFailure;
    });
  }

  void Disturb(size_t node) {
    // Faults matter most on the leader.
    const auto leads = [](const Process* each) { return each->service && !each->killed; };
    if (const auto leader = std::ranges::find_if(nodes_, leads);
        leader != nodes_.end() && Chance(50)) {
      node = leader - nodes_.begin();
    }
    Process& process = *nodes_[node];
    if (process.killed) return;
    process.heals_at = now() + UpTo(9000);
    switch (Below(5)) {
      case 0:
        return process.zk.SetLink(Link::kBroken);
      case 1:
        return process.zk.SetLink(Link::kSilent);
      case 2:
        return process.zk.SetLagging(true);
      case 3:
        // A thread that is within a call would go on when the stack unwinds.
        if (!process.elector.busy && !process.renewer.busy && !process.flusher.busy)
          process.zk.SetFrozen(true);
        return;
      default:
        process.killed = true;
        process.zk.SetLink(Link::kBroken);
        checker_.OnKilled(process.zk);
        if (process.service) checker_.Count("a leader was killed");
    }
  }

  void Heal(size_t node) {
    Process& process = *nodes_[node];
    if (process.killed) return Boot(node);
    process.heals_at.reset();
    if (process.service && !process.service->term().ended() &&
        !ensemble_.IsAlive(process.zk.session().id)) {
      checker_.Count("a leader came back unaware of its expiry");
    }
    process.zk.SetLink(Link::kUp);
    process.zk.SetLagging(false);
    process.zk.SetFrozen(process.held);
  }

  void Operate() {
    operating_ = true;
    FakeZkClient zk(ensemble_);
    zk.SetLagging(Chance(20));
    zk.in_transit = [this](Leg leg, const std::vector<Op>& ops) {
      return Travel(nullptr, leg, ops);
    };
    try {
      if (const uint64_t choice = Below(4); choice == 0) {
        if (ensemble_.Delete(paths_.running())) checker_.Count("`running` was deleted");
      } else if (choice == 1) {
        RequestSwitchover(zk, paths_, Chance(50) ? AddressOf(Below(nodes_.size())) : "");
      } else {
        EditCursor(zk);
      }
    } catch (const Error& error) {
      checker_.Require(error.kind() != ErrorKind::kCorrupt, error.what());
    }
    operating_ = false;
  }

  void EditCursor(FakeZkClient& zk) {
    const int16_t id = InvariantChecker::kClients[Below(2)];
    const bool removes = id == InvariantChecker::kClients[1] && Chance(60);
    const uint64_t back = Below(3);  // With 0, it sets the cursor to where it has read it.
    std::optional<uint64_t> target;
    std::optional<uint64_t> read;
    zk.on_commit = [&](const std::vector<Op>& ops) {
      if (!IsSave(ops)) return;
      checker_.OnEdited(id, target);
      checker_.Count("an edit landed");
    };
    zk.in_transit = [&](Leg leg, const std::vector<Op>& ops) {
      const bool arrives = Travel(nullptr, leg, ops);
      if (leg == Leg::kRequest && IsSave(ops) && read != checker_.StoredOffset(id)) {
        checker_.Count("a cursor moved while it was being edited");
      }
      return arrives;
    };
    ZkCursorStore(zk, kName, {}).Edit([&](DestinationRecord& record) {
      ConsumerRecord& consumer = record.consumers[id];
      read = consumer.cursor ? std::optional(consumer.cursor->position.offset) : std::nullopt;
      if (removes) {
        record.consumers.erase(id);
        return;
      }
      target = read.value_or(500) - back;
      consumer.cursor = CursorAt(*target);
      consumer.edit = record.edits;
    });
  }

  // Some killed nodes stay away, so that the others have to wait for their sessions and turns.
  void Recover() {
    const size_t survivor = Below(nodes_.size());
    for (size_t node = 0; node < nodes_.size(); ++node) {
      nodes_[node]->heals_at.reset();
      if (node == survivor || !nodes_[node]->killed || Below(2) == 0) Heal(node);
    }
    const Time start = now();
    const Time deadline = start + testing::FakeEnsemble::kTimeout + kTurns;
    for (served_ = false; !served_ && now() <= deadline;) Turn();
    checker_.Require(served_, "no leader serves in time after the faults");
    if (now() - start > Millis(3000)) checker_.Count("recovery waited for a session's end");
  }

  std::mt19937_64 random_;
  testing::FakeEnsemble ensemble_;
  const ZkPaths paths_{kName};
  const Time faults_end_ = ensemble_.now() + kFaultsLast;
  std::deque<Process> processes_;  // Killed ones too, since they may be within a call.
  InvariantChecker checker_;
  std::vector<Process*> nodes_;
  bool operating_ = false;
  bool served_ = false;
};

}  // namespace millrace::coordinator
