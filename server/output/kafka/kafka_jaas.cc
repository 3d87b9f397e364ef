#include "server/output/kafka/kafka_jaas.h"

#include <algorithm>

#include "base/error.h"

namespace millrace::output::kafka {
namespace {

class JaasReader {
 public:
  explicit JaasReader(std::string_view text) : rest_(text) {}

  bool AtEnd() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    return rest_.empty();
  }

  bool Take(char sign) {
    if (AtEnd() || rest_.front() != sign) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // Bare, or in either kind of quotes.
  std::string Word() {
    if (Take('"')) return UpTo('"');
    if (Take('\'')) return UpTo('\'');
    std::string word(rest_.substr(0, rest_.find_first_of(" \t\r\n=;\"'")));
    if (word.empty()) Refuse();
    rest_.remove_prefix(word.size());
    return word;
  }

  [[noreturn]] static void Refuse() {
    Fail(ErrorKind::kInvalid,
         R"(write one login module, as: <class> required username="..." password="...";)");
  }

 private:
  char Next() {
    if (rest_.empty()) Refuse();
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  std::string UpTo(char quote) {
    std::string word;
    for (char letter = Next(); letter != quote; letter = Next())
      word += letter == '\\' ? Escaped() : letter;
    return word;
  }

  // By the rules of Java's StreamTokenizer.
  char Escaped() {
    const auto is_octal = [](char digit) { return digit >= '0' && digit <= '7'; };
    const char first = Next();
    if (!is_octal(first)) {
      const size_t control = std::string_view("abfnrtv").find(first);
      return control == std::string_view::npos ? first : "\a\b\f\n\r\t\v"[control];
    }
    int code = first - '0';
    for (int more = first <= '3' ? 2 : 1; more > 0 && !rest_.empty() && is_octal(rest_[0]); --more)
      code = code * 8 + (Next() - '0');
    return static_cast<char>(code);
  }

  std::string_view rest_;
};

}  // namespace

JaasLogin ParseJaas(std::string_view text) {
  JaasReader reader(text);
  const std::string login_module = reader.Word();
  JaasLogin login{.is_scram = login_module.ends_with(".ScramLoginModule")};
  if (!login.is_scram && !login_module.ends_with(".PlainLoginModule")) {
    Fail(ErrorKind::kInvalid,
         "only PlainLoginModule and ScramLoginModule are supported; for others, set librdkafka's "
         "own kafka.sasl.kerberos.* or kafka.sasl.oauthbearer.* keys");
  }
  reader.Word();  // With one module, the control flag decides nothing.
  while (!reader.Take(';')) {
    const std::string name = reader.Word();
    if (!reader.Take('=')) JaasReader::Refuse();
    std::string value = reader.Word();
    if (name == "username") {
      login.username = std::move(value);
    } else if (name == "password") {
      login.password = std::move(value);
    } else if (name == "tokenauth" && value != "false") {
      Fail(ErrorKind::kInvalid, "delegation tokens are not supported; use an account");
    }
  }
  if (!reader.AtEnd() || login.username.empty() || login.password.empty()) JaasReader::Refuse();
  return login;
}

}  // namespace millrace::output::kafka
