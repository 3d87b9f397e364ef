#include <unistd.h>

#include <iostream>
#include <iterator>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "server/cli/arguments.h"

namespace millrace::cli {
namespace {

void HashPassword() {
  const char* typed = ::isatty(STDIN_FILENO) == 1 ? ::getpass("Password: ") : nullptr;
  const std::string password =
      typed != nullptr ? typed
                       : config::PasswordIn({std::istreambuf_iterator(std::cin), {}}, "the input");
  if (password.empty()) Fail(ErrorKind::kInvalid, "the password is empty");
  if (Trim(password) != password)
    fmt::print(stderr, "The blanks at the start or end count as part of the password.\n");
  fmt::print("{}\n", ToHex(Sha1(Sha1(password))));
}

}  // namespace

void AddPasswd(CLI::App& app) {
  app.add_subcommand("passwd", "Read a password, and print its hash for canal.passwd")
      ->footer("Example:\n  millrace passwd < secret")
      ->callback(HashPassword);
}

}  // namespace millrace::cli
