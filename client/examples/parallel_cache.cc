// Keeps a cache of shop.prices (id, price) on 16 workers, and follows a cluster's leader.
// Usage: parallel_cache ZOOKEEPER-HOSTS

#include <millrace/client/consumer.h>

#include <iostream>
#include <map>
#include <mutex>

namespace client = millrace::client;

int main(int argc, char** argv) try {
  client::Options options;
  options.zookeeper = millrace::coordinator::Ensemble::Parse(argc > 1 ? argv[1] : "127.0.0.1");
  options.filter = R"(shop\.prices)";
  options.order = client::Order::kRowKey;
  options.workers = 16;
  options.log = [](std::string_view line) { std::cerr << std::string(line) + '\n'; };

  std::mutex mutex;
  std::map<int64_t, client::Decimal> prices;
  const auto update = [&](const client::Change& change) {
    const std::lock_guard lock(mutex);
    if (!change.is_row()) prices.clear();  // DDL may have changed any row.
    for (const client::Column& column : change.before()) {
      if (column.is_key) prices.erase(column.AsInt64());
    }
    if (!change.after().empty()) prices[change["id"].AsInt64()] = change["price"].AsDecimal();
    std::cout << prices.size() << " prices\n" << std::flush;
  };
  client::Consumer(options, [&](const client::Work& work) {
    for (const client::Unit* row : work.units) row->ForEachChange(update);
  }).Run();
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
