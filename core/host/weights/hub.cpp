#include "host/weights/hub.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <memory>

#include <curl/curl.h>

#include "host/base/text.hpp"

namespace toolkit {
namespace {

constexpr long kStallSeconds = 30;

struct Download {
  Session& session;
  const File& file;
  std::exception_ptr failure{};
};

size_t receive(const char* data, size_t size, size_t count, Download* download) {
  try {
    download->file.write({data, size * count});
    return size * count;
  } catch (...) {
    download->failure = std::current_exception();
    return 0;
  }
}

int show_progress(Download* download, curl_off_t total, curl_off_t done, curl_off_t /*up_total*/,
                  curl_off_t /*up_done*/) {
  if (total > 0)
    download->session.reporter().progress({"Downloading (kB)", done / 1000, total / 1000});
  return download->session.stop_requested() ? 1 : 0;
}

void download_to(Session& session, const std::string& url, const File& file) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  CURL* const curl = handle.get();
  if (curl == nullptr) throw Failure("libcurl did not start");
  Download download{session, file};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR,
                   url.starts_with("https") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "toolkit");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kStallSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 2 * kStallSeconds);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &download);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, show_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &download);
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    const std::string bundle = environment(variable);
    if (!bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
  }

  const CURLcode code = curl_easy_perform(curl);
  session.throw_if_stopped();
  if (download.failure) std::rethrow_exception(download.failure);
  if (code != CURLE_OK) {
    throw InputError("{}: {}", url,
                     trim(detail[0] != 0 ? detail.data() : curl_easy_strerror(code)));
  }
}

bool is_model_id(const std::string& id) {
  const Strings parts = split(id, '/');
  const auto is_plain = [](const std::string& part) {
    return !part.empty() && !part.starts_with('.') &&
           lowercase(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
               std::string::npos;
  };
  return parts.size() == 2 && join(parts, "/") == id && std::ranges::all_of(parts, is_plain);
}

bool is_offline() {
  const std::string value = lowercase(environment("HF_HUB_OFFLINE"));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

}  // namespace

fs::path fetch_from_hub(Session& session, const std::string& id,
                        const std::function<void(const fs::path&)>& verify) {
  if (!is_model_id(id)) throw InputError("a model on the hub is named owner/name");
  const fs::path cache = user_cache_folder();
  if (cache.empty()) throw InputError("there is no cache folder, as HOME is not set");
  fs::path path = cache / "hub" / id / "model.safetensors";
  if (fs::exists(path)) return path;
  if (is_offline()) throw InputError("it is not at {}, and HF_HUB_OFFLINE is set", path.string());

  std::string endpoint = environment("HF_ENDPOINT");
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  while (endpoint.ends_with('/')) endpoint.pop_back();

  session.reporter().info("Downloading {} from {}", id, endpoint);
  fs::create_directories(path.parent_path());
  AtomicFile file(path);
  download_to(session, fmt::format("{}/{}/resolve/main/model.safetensors", endpoint, id),
              file.temporary());
  verify(file.temporary().path());
  file.commit();
  return path;
}

}  // namespace toolkit
