#include "host/storage/hub_download.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <map>
#include <memory>
#include <regex>
#include <thread>

#include <boost/algorithm/string/trim.hpp>
#include <curl/curl.h>
#include <fcntl.h>

#include "host/base/stopwatch.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

constexpr long kStallSeconds = 30;
constexpr int kMostFruitlessAttempts = 6;
constexpr double kFirstRetrySeconds = 0.25;
constexpr double kLongestRetrySeconds = 120;

/// Holds the version of the file whose beginning `partial` is.
fs::path version_file_of(const fs::path& partial) { return partial.string() + ".version"; }

std::string percent_decoded(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> plain(
      curl_easy_unescape(nullptr, text.c_str(), 0, nullptr), curl_free);
  return plain ? plain.get() : "";
}

/// One request, with its redirections.
class HubRequest {
 public:
  HubRequest(Monitor& monitor, const fs::path& partial)
      : monitor_(monitor), file_(partial, O_WRONLY | O_CREAT | O_APPEND) {
    const fs::path noted = version_file_of(partial);
    if (fs::exists(noted)) earlier_version_ = read_bytes(noted);
    offset_ = earlier_version_.empty() ? 0 : file_.size();
  }

  /// Returns whether the file is whole.
  bool perform(const HubEndpoint& endpoint, const std::string& route) {
    if (!curl_) throw Failure("libcurl did not start");
    set_options(endpoint, route);
    code_ = curl_easy_perform(curl_.get());
    monitor_.throw_if_stopped();
    if (failure_) std::rethrow_exception(failure_);
    if (code_ == CURLE_OK && !has_body_) file_.truncate(0);
    if (must_start_over()) file_.truncate(0);
    return code_ == CURLE_OK;
  }

  HubAnswer answer() const {
    return {header("x-repo-commit"), lowercase(header("x-linked-etag")), offset_ > 0,
            header("etag")};
  }

  /// How much of the file a further attempt need not fetch.
  uint64_t kept() const { return version().empty() ? 0 : file_.size(); }
  bool was_answered() const { return status() != 0; }
  bool found_nothing() const { return status() == 404; }
  double retry_after() const { return parse_float(header("retry-after")).value_or(0); }

  bool may_pass() const {
    if (must_start_over()) return true;
    if (code_ == CURLE_HTTP_RETURNED_ERROR)
      return status() == 408 || status() == 429 || status() >= 500;
    constexpr std::array kPassing{
        CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR,
        CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,
        CURLE_RECV_ERROR,           CURLE_PARTIAL_FILE,    CURLE_HTTP2,
        CURLE_HTTP2_STREAM};
    return std::ranges::count(kPassing, code_) != 0;
  }

  std::string complaint() const {
    if (must_start_over()) return "what was fetched before is not the start of this file";
    // It may quote a proxy's address.
    static const std::regex login(R"(([^\s'/]*:[^\s']*)@)");
    const std::string cause = std::regex_replace(
        std::string(trim(detail_[0] != 0 ? detail_.data() : curl_easy_strerror(code_))), login, "");
    if (status() == 401 || status() == 403)
      return cause + " (check the name; a private or gated model needs a valid HF_TOKEN)";
    return status() == 404 ? cause + " (check the name and the revision)" : cause;
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(curl_.get(), option, value);
  }

  void set_options(const HubEndpoint& endpoint, const std::string& route) {
    set(CURLOPT_URL, (endpoint.url + route).c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_REDIR_PROTOCOLS_STR,
        lowercase(endpoint.url).starts_with("https") ? "https" : "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "toolkit");
    set(CURLOPT_CONNECTTIMEOUT, kStallSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 2 * kStallSeconds);
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_HEADERFUNCTION, on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, on_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, on_progress);
    set(CURLOPT_XFERINFODATA, this);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      const std::string bundle = environment(variable);
      if (!bundle.empty()) set(CURLOPT_CAINFO, bundle.c_str());
    }
    if (offset_ > 0) set(CURLOPT_RANGE, fmt::format("{}-", offset_).c_str());
    // libcurl keeps both kinds from any other host, port or scheme.
    if (!endpoint.login.empty()) {
      set(CURLOPT_USERPWD, percent_decoded(endpoint.login).c_str());
    } else if (!endpoint.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, endpoint.token.c_str());
    }
  }

  static size_t on_header(const char* data, size_t size, size_t count, HubRequest* request) {
    const std::string_view line(data, size * count);
    auto& headers = request->headers_;
    if (line.starts_with("HTTP/")) {
      // The hub's own word on the file comes with its redirection to where the file is kept.
      std::erase_if(headers, [](const auto& entry) { return !entry.first.starts_with("x-"); });
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      headers.emplace(lowercase(std::string(line.substr(0, colon))), trim(line.substr(colon + 1)));
    }
    return line.size();
  }

  static size_t on_body(const char* data, size_t size, size_t count, HubRequest* request) {
    try {
      if (!std::exchange(request->has_body_, true) && !request->begin_body()) return 0;
      request->file_.write({data, size * count});
      return size * count;
    } catch (...) {
      request->failure_ = std::current_exception();
      return 0;
    }
  }

  static int on_progress(HubRequest* request, curl_off_t total, curl_off_t done,
                         curl_off_t /*up_total*/, curl_off_t /*up_done*/) {
    const auto before = static_cast<int64_t>(request->offset_);
    if (total > 0) {
      request->monitor_.reporter().progress(
          {"Downloading (kB)", (before + done) / 1000, (before + total) / 1000});
    }
    return request->monitor_.stop_requested() ? 1 : 0;
  }

  /// Returns whether what comes can be used.
  bool begin_body() {
    if (status() == 206) {
      is_foreign_range_ = !header("content-range").starts_with(fmt::format("bytes {}-", offset_)) ||
                          (offset_ > 0 && version() != earlier_version_);
      if (is_foreign_range_ || offset_ > 0) return !is_foreign_range_;
    }
    offset_ = 0;
    file_.truncate(0);
    write_atomically(version_file_of(file_.path()), version());
    return true;
  }

  bool must_start_over() const { return is_foreign_range_ || status() == 416; }

  long status() const {
    long number = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &number);
    return number;
  }

  /// Without an entity tag's quotes.
  std::string header(const std::string& name) const {
    const auto found = headers_.find(name);
    if (found == headers_.end()) return "";
    const std::string value = found->second.substr(found->second.starts_with("W/") ? 2 : 0);
    return boost::trim_copy_if(value, [](char letter) { return letter == '"'; });
  }

  /// Changes with the file; "" if the server gives nothing that does.
  std::string version() const {
    for (const char* name : {"x-linked-etag", "etag", "x-repo-commit"}) {
      if (std::string value = header(name); !value.empty()) return value;
    }
    return "";
  }

  Monitor& monitor_;
  const File file_;
  std::string earlier_version_;
  uint64_t offset_ = 0;

  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::map<std::string, std::string> headers_;
  CURLcode code_ = CURLE_OK;
  bool has_body_ = false;
  bool is_foreign_range_ = false;
  std::exception_ptr failure_;
};

void pause_before_retry(const Monitor& monitor, double seconds) {
  for (const Stopwatch watch; watch.seconds() < seconds; monitor.throw_if_stopped())
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

HubEndpoint HubEndpoint::from_environment(std::string token) {
  std::string url(trim(environment("HF_ENDPOINT")));
  if (url.empty()) url = "https://huggingface.co";
  while (url.ends_with('/')) url.pop_back();
  // Up to the last @, since a password may hold a / or an @ that its owner did not escape.
  const size_t at = url.rfind('@');
  if (at == std::string::npos) return {url, "", std::move(token)};
  const size_t scheme = url.find("://");
  const size_t start = scheme < at && scheme == url.find(':') ? scheme + 3 : 0;
  return {url.substr(0, start) + url.substr(at + 1), url.substr(start, at - start),
          std::move(token)};
}

HubAnswer download_from_hub(Monitor& monitor, const HubEndpoint& endpoint, const std::string& route,
                            const fs::path& partial) {
  uint64_t furthest = 0;
  bool was_answered = false;
  for (int fruitless = 1;; ++fruitless) {
    HubRequest request(monitor, partial);
    if (request.perform(endpoint, route)) return request.answer();
    if (request.kept() > furthest) fruitless = 1;
    furthest = std::max(furthest, request.kept());
    was_answered = was_answered || request.was_answered();
    // A machine without a network should be told so soon.
    if (!request.may_pass() || fruitless == (was_answered ? kMostFruitlessAttempts : 3)) {
      if (fs::is_empty(partial)) discard_download(partial);
      const std::string message = fmt::format("{}{}: {}", endpoint.url, route, request.complaint());
      if (request.found_nothing()) throw NotOnHub("{}", message);
      throw InputError("{}", message);
    }
    const double seconds = std::clamp(
        request.retry_after(), kFirstRetrySeconds * (1 << (fruitless - 1)), kLongestRetrySeconds);
    monitor.reporter().info("{}: {}; trying again in {} s", endpoint.url, request.complaint(),
                            seconds);
    pause_before_retry(monitor, seconds);
  }
}

void discard_download(const fs::path& partial) {
  fs::remove(version_file_of(partial));
  fs::remove(partial);
}

}  // namespace toolkit
