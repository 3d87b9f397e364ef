// Prints each change, in order. Usage: print_changes HOST:PORT

#include <millrace/client/consumer.h>

#include <iostream>

namespace client = millrace::client;

int main(int argc, char** argv) try {
  client::Options options;
  options.servers = {argc > 1 ? argv[1] : "127.0.0.1:11111"};
  client::Consumer consumer(options, [](const client::Work& work) {
    for (const client::Unit* transaction : work.units) {
      transaction->ForEachChange([](const client::Change& change) {
        std::cout << change.database() << '.' << change.table() << ' ' << change.sql();
        for (const client::Column& column : change.after()) {
          std::cout << column.name << '=' << (column.is_null ? "NULL" : column.text) << ' ';
        }
        std::cout << (change.operation() == client::Operation::kDelete ? "deleted\n" : "\n");
      });
    }
    std::cout.flush();  // Returning acknowledges them.
  });
  consumer.Run();
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
