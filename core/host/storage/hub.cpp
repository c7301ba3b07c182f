#include "host/storage/hub.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include <boost/algorithm/string/replace.hpp>
#include <fcntl.h>
#include <openssl/evp.h>

#include "host/base/text.hpp"
#include "host/storage/hub_download.hpp"
#include "host/storage/licence.hpp"
#include "host/storage/staging.hpp"

namespace toolkit {
namespace {

constexpr const char* kHubFile = "model.safetensors";
constexpr const char* kMainBranch = "main";
constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;

/// It is safe in a path and in a URL.
bool is_plain_hub_name(const std::string& part) {
  return !part.empty() && !part.starts_with('.') &&
         lowercase(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
             std::string::npos;
}

/// How many plain names it has between slashes; 0 if it has anything else.
size_t count_hub_names(const std::string& text) {
  const Strings parts = split(text, '/');
  return join(parts, "/") == text && std::ranges::all_of(parts, is_plain_hub_name) ? parts.size()
                                                                                   : 0;
}

bool is_hexadecimal(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_switched_on(const char* variable) {
  const std::string value = lowercase(environment(variable));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

fs::path path_in_variable(const char* variable, const fs::path& otherwise) {
  const std::string value = environment(variable);
  if (value.starts_with("~/")) return environment("HOME") + value.substr(1);
  return value.empty() ? otherwise : fs::path(value);
}

/// Below huggingface_hub's folder; empty if there is none.
fs::path in_hub_home(const char* name) {
  const fs::path cache = user_cache_folder();
  const fs::path home =
      path_in_variable("HF_HOME", cache.empty() ? cache : cache.parent_path() / "huggingface");
  return home.empty() ? home : home / name;
}

std::string hub_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token = environment("HF_TOKEN");
  const fs::path saved = path_in_variable("HF_TOKEN_PATH", in_hub_home("token"));
  if (token.empty() && is_plain_file(saved)) token = read_text(saved);
  return std::string(trim(token));
}

/// Of `prefix` and then the file, in hexadecimal.
std::string digest_of_file(const EVP_MD* kind, const std::string& prefix, const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(),
                                                                      EVP_MD_CTX_free);
  if (!state || EVP_DigestInit(state.get(), kind) != 1) throw Failure("OpenSSL did not start");
  EVP_DigestUpdate(state.get(), prefix.data(), prefix.size());
  File(path, O_RDONLY).read_blocks([&](std::string_view block) {
    EVP_DigestUpdate(state.get(), block.data(), block.size());
  });
  std::vector<unsigned char> digest(EVP_MD_get_size(kind));
  EVP_DigestFinal(state.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_of(const fs::path& file) { return digest_of_file(EVP_sha256(), "", file); }

std::string git_name_of(const fs::path& file) {
  return digest_of_file(EVP_sha1(), fmt::format("blob {}{}", fs::file_size(file), '\0'), file);
}

/// The hub names a large file by its SHA-256, and a small one as git does.
bool contradicts_hash(const std::string& hash, const fs::path& file, const std::string& sha256) {
  if (is_hexadecimal(hash, kSha1Digits)) return hash != git_name_of(file);
  return is_hexadecimal(hash, kSha256Digits) && hash != sha256;
}

/// Where cached files are looked for: under their commit, where those of a mirror that names no
/// commit are, or in both.
enum class Shelf : uint8_t { kEither, kSnapshots, kUnversioned };

/// One file of one revision of a model, in huggingface_hub's cache: refs/REVISION names a commit,
/// and snapshots/COMMIT has links to the files, which lie in blobs under their hashes.
class HubModel {
 public:
  HubModel(const std::string& id, std::string file, Shelf shelf = Shelf::kEither)
      : file_(std::move(file)), name_(id.substr(0, id.find('@'))), shelf_(shelf) {
    if (name_ != id) revision_ = id.substr(name_.size() + 1);
    if (count_hub_names(name_) != 2 || count_hub_names(revision_) == 0)
      throw InputError("a model on the hub is named owner/name, or owner/name@revision");
    const fs::path cache = path_in_variable("HF_HUB_CACHE", in_hub_home("hub"));
    if (cache.empty()) throw InputError("there is no cache folder; set HOME or HF_HOME");
    folder_ = cache / ("models--" + boost::replace_all_copy(name_, "/", "--"));
  }

  const std::string& name() const { return name_; }
  const fs::path& folder() const { return folder_; }
  std::string route() const {
    return fmt::format("/{}/resolve/{}/{}", name_, escaped_revision(), file_);
  }
  fs::path partial() const {
    return folder_ / "blobs" /
           (escaped_revision() + (file_ == kHubFile ? "" : "." + file_) + ".incomplete");
  }
  fs::path lock() const {
    return folder_.parent_path() / ".locks" / folder_.filename() / (escaped_revision() + ".lock");
  }

  /// For a mirror that names no commit.
  fs::path without_commit() const { return folder_ / "unversioned" / escaped_revision() / file_; }

  /// Nothing if it is absent or damaged.
  std::optional<HubFile> cached() const {
    const std::string commit = cached_commit();
    if (shelf_ != Shelf::kUnversioned && is_plain_hub_name(commit) &&
        fs::exists(snapshot(commit))) {
      const fs::path file = snapshot(commit);
      const std::string sha256 = sha256_of(file);
      if (contradicts_hash(fs::canonical(file).filename(), file, sha256)) return std::nullopt;
      return HubFile{file, commit, sha256};
    }
    return shelf_ == Shelf::kSnapshots ? std::nullopt : unversioned(without_commit());
  }

  /// Weights that the toolkit keeps by the model's name alone.
  std::optional<HubFile> in_toolkits_cache() const {
    if (revision_ != kMainBranch || user_cache_folder().empty()) return std::nullopt;
    return unversioned(user_cache_folder() / "hub" / name_ / file_);
  }

  bool is_known_absent() const { return fs::exists(absence()); }
  void note_absence() const {
    fs::create_directories(absence().parent_path());
    write_atomically(absence(), "");
  }

  /// Moves the finished download into its place.
  HubFile adopt(const HubAnswer& answer, const std::string& sha256) const {
    const std::string commit = is_plain_hub_name(answer.commit)         ? answer.commit
                               : is_hexadecimal(revision_, kSha1Digits) ? revision_
                                                                        : "";
    if (is_hexadecimal(revision_, kSha1Digits) && commit != revision_)
      throw InputError("the hub sent the revision {} in the place of {}", commit, revision_);
    const std::string tag = answer.hash.empty() ? answer.tag : answer.hash;
    const bool is_small = is_hexadecimal(tag, kSha1Digits) && tag == git_name_of(partial());
    const fs::path blob = fs::path("blobs") / (is_small ? tag : sha256);
    const fs::path link = commit.empty() ? without_commit() : snapshot(commit);
    File(partial(), O_RDONLY).sync();
    fs::rename(partial(), folder_ / blob);
    fs::create_directories(link.parent_path());
    fs::remove(link);
    std::error_code no_links;
    fs::create_symlink("../.." / blob, link, no_links);
    if (no_links) fs::rename(folder_ / blob, link);
    if (!commit.empty() && commit != revision_) {
      fs::create_directories(ref().parent_path());
      write_atomically(ref(), commit);
    }
    return {link, commit, sha256};
  }

 private:
  std::string escaped_revision() const { return boost::replace_all_copy(revision_, "/", "%2F"); }
  fs::path ref() const { return folder_ / "refs" / revision_; }
  fs::path snapshot(const std::string& commit) const {
    return folder_ / "snapshots" / commit / file_;
  }
  std::string cached_commit() const {
    return fs::is_regular_file(ref()) ? std::string(trim(read_bytes(ref()))) : revision_;
  }
  fs::path absence() const {
    const std::string commit = cached_commit();
    return folder_ / ".no_exist" / (is_plain_hub_name(commit) ? commit : escaped_revision()) /
           file_;
  }
  static std::optional<HubFile> unversioned(const fs::path& file) {
    return fs::exists(file) ? std::optional(HubFile{file, "", sha256_of(file)}) : std::nullopt;
  }

  std::string file_;
  std::string name_;
  Shelf shelf_;
  std::string revision_ = kMainBranch;
  fs::path folder_;
};

HubFile download_model(Monitor& monitor, const HubEndpoint& endpoint, const HubModel& model,
                       const std::function<void(const fs::path&)>& verify) {
  const fs::path partial = model.partial();
  fs::create_directories(partial.parent_path());
  HubAnswer answer = download_from_hub(monitor, endpoint, model.route(), partial);
  std::string sha256 = sha256_of(partial);
  if (answer.was_resumed && contradicts_hash(answer.hash, partial, sha256)) {
    discard_download(partial);
    answer = download_from_hub(monitor, endpoint, model.route(), partial);
    sha256 = sha256_of(partial);
  }
  try {
    if (contradicts_hash(answer.hash, partial, sha256)) {
      throw InputError("{}{}: the hub gives the hash {}, but what arrived has the SHA-256 {}",
                       endpoint.url, model.route(), answer.hash, sha256);
    }
    verify(partial);
    HubFile weights = model.adopt(answer, sha256);
    discard_download(partial);
    return weights;
  } catch (...) {
    discard_download(partial);
    throw;
  }
}

/// It is not kept. Nothing if it cannot be had, which must not stop the command.
std::optional<std::string> model_card(Monitor& monitor, const HubEndpoint& endpoint,
                                      const std::string& id) {
  const HubModel card(id, "README.md");
  std::optional<std::string> text;
  try {
    download_from_hub(monitor, endpoint, card.route(), card.partial());
    text = read_bytes(card.partial());
  } catch (const InputError& error) {
    monitor.reporter().log(Level::kDetail, error.what());
  }
  discard_download(card.partial());
  return text;
}

/// `registry` is given for weights, and null for a document.
HubFile fetch_hub_file(Monitor& monitor, const Registry* registry, const std::string& id,
                       const HubModel& model, const std::function<void(const fs::path&)>& verify) {
  if (const std::optional<HubFile> file = model.cached()) return *file;
  if (is_switched_on("HF_HUB_OFFLINE")) {
    throw InputError("it is not in {}, or is damaged there, and HF_HUB_OFFLINE is set",
                     model.folder().string());
  }
  fs::create_directories(model.lock().parent_path());
  const File lock(model.lock(), O_RDWR | O_CREAT);
  wait_for_lock(lock, monitor, "downloading " + id);
  if (const std::optional<HubFile> file = model.cached()) return *file;

  const HubEndpoint endpoint = HubEndpoint::from_environment(hub_token());
  if (registry == nullptr) return download_model(monitor, endpoint, model, verify);
  monitor.reporter().info("Downloading {} from {}", id, endpoint.url);
  HubFile weights = download_model(monitor, endpoint, model, verify);
  const std::string notice =
      licence_notice(*registry, model.name(), model_card(monitor, endpoint, id));
  if (!notice.empty()) monitor.reporter().log(Level::kWarning, notice);
  return weights;
}

void require_json(const fs::path& file) { parse_json(read_text(file), "its answer"); }

/// The folder that has it; empty if the model lacks it, which is then remembered.
fs::path fetch_optional_document(Monitor& monitor, const std::string& id, const HubModel& model) {
  if (model.is_known_absent() && !model.cached()) return {};
  try {
    return fetch_hub_file(monitor, nullptr, id, model, require_json).path.parent_path();
  } catch (const NotOnHub&) {
    model.note_absence();
    return {};
  }
}

/// The folder of the first of those files that the model has.
fs::path fetch_any_of(Monitor& monitor, const Registry& registry, const std::string& id,
                      const Strings& files, Shelf shelf,
                      const std::function<void(const fs::path&)>& verify) {
  for (const std::string& name : files) {
    if (const std::optional<HubFile> file = HubModel(id, name, shelf).cached())
      return file->path.parent_path();
  }
  for (const std::string& name : files) {
    try {
      return fetch_hub_file(monitor, &registry, id, {id, name, shelf}, verify).path.parent_path();
    } catch (const NotOnHub&) {
      continue;
    }
  }
  throw InputError("it has no {}", join(files, " or "));
}

}  // namespace

HubFile fetch_from_hub(Monitor& monitor, const Registry& registry, const std::string& id,
                       const std::function<void(const fs::path&)>& verify) {
  const HubModel model(id, kHubFile);
  if (const std::optional<HubFile> kept = model.in_toolkits_cache())
    return model.cached().value_or(*kept);
  return fetch_hub_file(monitor, &registry, id, model, verify);
}

fs::path fetch_hub_folder(Monitor& monitor, const Registry& registry, const std::string& id,
                          const FolderLayout& layout,
                          const std::function<void(const fs::path&)>& verify) {
  // The branch may have moved on since some of the files were cached. They are then fetched anew.
  Shelf shelf = Shelf::kEither;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const HubModel first(id, layout.documents.front(), shelf);
    std::set folders{fetch_hub_file(monitor, nullptr, id, first, require_json).path.parent_path()};
    for (const std::string& document : std::span(layout.documents).subspan(1))
      folders.insert(fetch_optional_document(monitor, id, {id, document, shelf}));
    folders.insert(fetch_any_of(monitor, registry, id, layout.weights, shelf, verify));
    folders.erase(fs::path());
    if (folders.size() == 1) return *folders.begin();
    // Another program may have cached some under a commit, and a mirror sent the rest without one.
    if (folders.contains(first.without_commit().parent_path()))
      shelf = shelf == Shelf::kUnversioned ? Shelf::kSnapshots : Shelf::kUnversioned;
  }
  throw InputError("the hub keeps sending files of different revisions");
}

}  // namespace toolkit
