#include "server/cli/log_format.h"

#include <cctz/time_zone.h>
#include <spdlog/formatter.h>
#include <spdlog/spdlog.h>

#include "base/log_scope.h"
#include "coordinator/record_json.h"
#include "server/format/text_encoder.h"

namespace millrace::cli {
namespace {

class LineFormatter : public spdlog::formatter {
 public:
  explicit LineFormatter(LogFormat format) : format_(format) {}

  void format(const spdlog::details::log_msg& event, spdlog::memory_buf_t& out) override {
    const std::string text = LogScope::Reworded({event.payload.data(), event.payload.size()});
    if (text.empty()) return;
    const spdlog::string_view_t name = spdlog::level::to_string_view(event.level);
    const std::string_view level(name.data(), name.size());
    const std::string line =
        format_ == LogFormat::kJson
            ? JsonLine(event.time, level, text)
            : fmt::format("{} {} {}",
                          cctz::format("%Y-%m-%d %H:%M:%E3S", event.time, cctz::local_time_zone()),
                          level, format::Printable(text));
    out.append(line.data(), line.data() + line.size());
    out.push_back('\n');
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<LineFormatter>(format_);
  }

 private:
  // A message about a destination starts with its name in brackets.
  static std::string JsonLine(spdlog::log_clock::time_point time, std::string_view level,
                              std::string_view text) {
    nlohmann::json line = {
        {"time", cctz::format("%Y-%m-%dT%H:%M:%E3SZ", time, cctz::utc_time_zone())},
        {"level", level}};
    if (const size_t end = text.find("] ");
        text.starts_with('[') && end != std::string_view::npos) {
      line["destination"] = text.substr(1, end - 1);
      text.remove_prefix(end + 2);
    }
    line["message"] = text;
    return coordinator::JsonText(line);
  }

  LogFormat format_;
};

}  // namespace

void SetLogFormat(LogFormat format) {
  spdlog::set_formatter(std::make_unique<LineFormatter>(format));
}

}  // namespace millrace::cli
