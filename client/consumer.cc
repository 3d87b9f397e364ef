#include "client/consumer.h"

#include "base/mutex.h"
#include "client/connection.h"
#include "client/discovery.h"
#include "client/pacing.h"
#include "client/pump.h"

namespace millrace::client {
namespace {

using Clock = Pacing::Clock;

Options Checked(Options options) {
  if (options.servers.empty() == !options.zookeeper) {
    Fail(ErrorKind::kInvalid, "a consumer needs either servers or ZooKeeper");
  }
  for (const std::string& server : options.servers) ParseServer(server);
  if (options.destination.empty() || options.workers == 0 || options.most_units_per_call == 0 ||
      options.batch_kib <= 0 || options.gets_in_flight == 0 || options.queue_bytes == 0) {
    Fail(ErrorKind::kInvalid, "the destination, and each count and size, must be set");
  }
  return options;
}

}  // namespace

class Consumer::State {
 public:
  State(Options options, Handler handler)
      : options_(Checked(std::move(options))), dispatcher_(options_, std::move(handler)) {}

  void Run(const std::stop_token& stop) {
    const std::unique_ptr<Discovery> discovery = Discovery::For(options_);
    pacing_ = Pacing(Clock::now());
    std::stop_token term;
    do {
      try {
        const Discovery::Choice choice = discovery->Choose();
        // A new leader refuses until it is ready, however long there was none.
        if (std::exchange(term, choice.revoked) != choice.revoked)
          pacing_.OnNewLeader(Clock::now());
        Consume(choice, stop);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kUnavailable && error.kind() != ErrorKind::kCancelled) throw;
        pacing_.OnFailure(error.what(), Clock::now(), std::exchange(has_unfinished_, false));
        if (!stop.stop_requested())
          Note(error.what(), "not consuming: " + std::string(error.what()));
      }
      dispatcher_.Clear();
      dispatcher_.ThrowIfFailed();
    } while (discovery->Pause(stop, pacing_.Pause(Clock::now())));
  }

  Stats stats() const {
    Stats stats = dispatcher_.stats();
    const MutexLock lock(mutex_);
    stats.server = link_.server;
    stats.connections = link_.connections;
    if (!link_.problem.empty()) stats.problem = link_.problem;
    return stats;
  }

 private:
  void Consume(const Discovery::Choice& choice, const std::stop_token& stop) {
    std::stop_source cut;
    const auto cut_off = [&cut] { cut.request_stop(); };
    // Handlers must not keep running once another instance takes over.
    const std::stop_callback on_revoked(choice.revoked, cut_off);
    std::optional<std::stop_callback<decltype(cut_off)>> on_stop(std::in_place, stop, cut_off);
    const std::unique_ptr<Link> link =
        options_.open_link
            ? options_.open_link(options_, cut.get_token())
            : std::make_unique<Connection>(options_, ParseServer(choice.server), cut.get_token());
    on_stop.reset();  // From here on, a stop sends the last acks.
    if (options_.on_connect) options_.on_connect();
    if (const auto& tell = options_.copy_hooks.on_subscribed) tell(link->subscribed());
    Pump pump(options_, *link, dispatcher_);
    try {
      pump.Run(stop, cut.get_token(), [&] { NoteAnswer(choice.server); });
    } catch (...) {
      NoteEnd();
      dispatcher_.Halt();
      NoteProgress();
      has_unfinished_ = pump.has_unfinished();
      throw;
    }
    NoteEnd();
    pump.Finish();
    dispatcher_.ThrowIfFailed();
  }

  void NoteEnd() {
    const MutexLock lock(mutex_);
    link_.server.clear();
  }

  void NoteProgress() {
    if (dispatcher_.done() > 0) pacing_.OnProgress();
  }

  void NoteAnswer(const std::string& server) {
    NoteProgress();
    if (!pacing_.is_answered()) {
      const MutexLock lock(mutex_);
      link_.server = server;
      ++link_.connections;
    }
    if (!pacing_.OnAnswer(Clock::now())) return;
    logged_.clear();
    Note("", "consuming from " + server);
  }

  void Note(const std::string& problem, const std::string& line) {
    MutexLock lock(mutex_);
    link_.problem = problem;
    lock.unlock();
    // Log each problem once: with a list of servers, the same few recur in turn.
    if (logged_.size() > kMostRemembered) logged_.clear();
    if (options_.log && logged_.insert(problem).second) options_.log(line);
  }

  static constexpr size_t kMostRemembered = 100;

  const Options options_;
  Dispatcher dispatcher_;
  Pacing pacing_{Clock::now()};
  bool has_unfinished_ = false;  // Pump::has_unfinished of the connection that just failed.
  std::set<std::string> logged_;
  mutable Mutex mutex_;
  Stats link_ GUARDED_BY(mutex_);
};

Consumer::Consumer(Options options, Handler handler)
    : state_(std::make_unique<State>(std::move(options), std::move(handler))) {}

Consumer::~Consumer() = default;

void Consumer::Run(const std::stop_token& stop) { state_->Run(stop); }

Stats Consumer::stats() const { return state_->stats(); }

}  // namespace millrace::client
