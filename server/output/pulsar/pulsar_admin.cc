#include "server/output/pulsar/pulsar_admin.h"

#include <curl/curl.h>

#include "base/owned.h"
#include "base/text.h"

namespace millrace::output::pulsar {
namespace {

size_t DropBody(char* /*bytes*/, size_t size, size_t count, void* /*unused*/) {
  return size * count;
}

// Calls on_wait from libcurl, and keeps what it throws, since no exception may pass through C code.
struct Waiting {
  static int OnProgress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& waiting = *static_cast<Waiting*>(self);
    try {
      waiting.context.on_wait("pulsarmq.adminServerUrl does not answer");
      return 0;
    } catch (...) {
      waiting.failure = std::current_exception();
      return 1;
    }
  }

  const ProducerContext& context;
  std::exception_ptr failure;
};

}  // namespace

std::string CreateTopic(const Settings& settings, const ProducerContext& context,
                        std::string_view path, uint32_t partitions) {
  const auto headers =
      Own<curl_slist_free_all>(curl_slist_append(nullptr, "Content-Type: application/json"));
  const auto handle = Own<curl_easy_cleanup>(curl_easy_init());
  CURL* curl = handle.get();
  std::string url = settings.admin_url + "/admin/v2/persistent/";
  for (const std::string_view part : SplitList(path, '/')) {
    url += Own<curl_free>(curl_easy_escape(curl, part.data(), static_cast<int>(part.size()))).get();
    url += '/';
  }
  url += "partitions";
  const auto set = [curl](CURLoption option, auto value) {
    if (const CURLcode code = curl_easy_setopt(curl, option, value); code != CURLE_OK)
      Fail(ErrorKind::kInvalid, "pulsarmq.adminServerUrl: {}", curl_easy_strerror(code));
  };
  const std::string body = std::to_string(partitions);
  Waiting waiting{context, nullptr};
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_CUSTOMREQUEST, "PUT");
  set(CURLOPT_POSTFIELDS, body.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT, 30L);
  set(CURLOPT_WRITEFUNCTION, &DropBody);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, &Waiting::OnProgress);
  set(CURLOPT_XFERINFODATA, &waiting);
  if (!settings.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
  }
  if (std::string trusted = settings.tls.trusted_certificates.Get(); !trusted.empty()) {
    curl_blob blob{trusted.data(), trusted.size(), CURL_BLOB_COPY};
    set(CURLOPT_CAINFO_BLOB, &blob);
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  const CURLcode code = curl_easy_perform(curl);
  if (waiting.failure) std::rethrow_exception(waiting.failure);
  if (code != CURLE_OK) return curl_easy_strerror(code);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  constexpr long kExists = 409;
  return status / 100 == 2 || status == kExists ? "" : fmt::format("HTTP status {}", status);
}

}  // namespace millrace::output::pulsar
