// A consumer on the client library, for the benchmark and the end-to-end tests. It prints a line
// for each unit of rows: the first and last id, their count, and whether it is whole and spilled.
// Its log has the time in ms. SIGTERM stops it.
// Usage: bench_consume [KEY=VALUE]...

#include <atomic>
#include <csignal>
#include <iostream>
#include <map>
#include <syncstream>
#include <thread>

#include "client/consumer.h"

namespace {

namespace client = millrace::client;
using Clock = std::chrono::steady_clock;

struct Task {
  client::Options options;
  std::chrono::milliseconds wait{};  // For each unit.
  uint64_t units = UINT64_MAX;       // It stops after these, and logs how long they took.
};

Task ReadTask(std::span<char*> arguments) {
  const std::map<std::string, client::Order> orders = {
      {"serial", client::Order::kSerial},
      {"row", client::Order::kRowKey},
      {"transaction", client::Order::kTransaction}};
  Task task;
  client::Options& options = task.options;
  for (const std::string_view argument : arguments) {
    const std::string_view key = argument.substr(0, argument.find('='));
    const std::string value(argument.substr(key.size() + 1));
    if (key == "server") {
      options.servers.push_back(value);
    } else if (key == "zk") {
      options.zookeeper = millrace::coordinator::Ensemble::Parse(value);
      options.zookeeper->session_timeout = std::chrono::seconds(3);
    } else if (key == "user") {
      options.user = value;
    } else if (key == "password") {
      options.password = value;
    } else if (key == "filter") {
      options.filter = value;
    } else if (key == "order") {
      options.order = orders.at(value);
    } else if (key == "workers") {
      options.workers = std::stoul(value);
    } else if (key == "memory") {
      options.transaction_memory = std::stoul(value);
    } else if (key == "wait_ms") {
      task.wait = std::chrono::milliseconds(std::stol(value));
    } else if (key == "units") {
      task.units = std::stoul(value);
    } else {
      throw std::invalid_argument("there is no key " + std::string(key));
    }
  }
  return task;
}

void Log(std::string_view line) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::osyncstream(std::cerr) << now / std::chrono::milliseconds(1) << ' ' << line << '\n';
}

void Print(const client::Unit& unit) {
  std::vector<int64_t> ids;
  unit.ForEachChange([&](const client::Change& change) {
    if (change.is_row()) ids.push_back(change["id"].AsInt64());
  });
  if (ids.empty()) return;
  std::osyncstream(std::cout) << ids.front() << ' ' << ids.back() << ' ' << ids.size()
                              << (unit.is_whole() ? " whole" : " part")
                              << (unit.is_spilled() ? " spilled\n" : "\n") << std::flush;
}

}  // namespace

int main(int argc, char** argv) try {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::stop_source stop;
  std::thread([signals, stop]() mutable {
    int number = 0;
    sigwait(&signals, &number);
    stop.request_stop();
  }).detach();

  Task task = ReadTask({argv + 1, argv + argc});
  task.options.log = Log;
  Clock::time_point connected;
  task.options.on_connect = [&] { connected = Clock::now(); };
  std::atomic<uint64_t> done = 0;
  client::Consumer(task.options, [&](const client::Work& work) {
    for (const client::Unit* unit : work.units) {
      std::this_thread::sleep_for(task.wait);
      Print(*unit);
      if (++done != task.units) continue;
      Log(fmt::format("took {} s",
                      std::chrono::duration<double>(Clock::now() - connected).count()));
      stop.request_stop();
    }
  }).Run(stop.get_token());
} catch (const std::exception& failure) {
  Log(failure.what());
  return 1;
}
