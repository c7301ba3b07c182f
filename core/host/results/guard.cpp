#include "host/results/guard.hpp"

#include <numeric>

#include <ATen/ops/isin.h>
#include <ATen/ops/tensor.h>
#include <sys/stat.h>

#include "host/data/fingerprint.hpp"
#include "host/plugin/claims.hpp"
#include "host/record/record.hpp"
#include "host/storage/staging.hpp"

namespace toolkit {
namespace {

/// So that the labels of another network with a few more classes still count as labels.
constexpr size_t kUsualClasses = 32;
constexpr const char* kIsAnInput = "it is an input, and a result would replace it";

/// With the links in its folders resolved, but not a link that it is itself.
fs::path real_place(const fs::path& path) {
  const fs::path whole = fs::absolute(path / "").parent_path();
  std::error_code unknown;
  return fs::weakly_canonical(whole.parent_path(), unknown) / whole.filename();
}

bool is_named_like(const fs::path& folder, const char* start) {
  return lowercase(folder.filename()).starts_with(start);
}

/// Whether `labels` is the masks/ or labels/ that goes with the images/ in which `source` lies.
bool holds_labels_of(fs::path labels, const fs::path& source) {
  if (source.empty()) return false;
  fs::path images = real_place(source).parent_path();
  // As in images/train and masks/train.
  while (labels.has_relative_path() && labels.filename() == images.filename()) {
    labels = labels.parent_path();
    images = images.parent_path();
  }
  return (is_named_like(labels, "mask") || is_named_like(labels, "label")) &&
         is_named_like(images, "image") && labels.parent_path() == images.parent_path();
}

/// Undefined if the file holds no single image.
at::Tensor pixels_in(Session& reader, const fs::path& file) try {
  const ComponentInfo* claimant = claim_of(reader.registry(), file).reader;
  if (claimant != nullptr && claimant->frames) return {};
  const Record record = reader.read(source_at(file.c_str()));
  return record.image() == nullptr ? at::Tensor() : record.image()->tensor;
} catch (const Error&) {
  return {};
}

bool is_label_map(const at::Tensor& pixels, const std::vector<int64_t>& values) {
  if (!pixels.defined() || !pixels.equal(pixels[0].expand_as(pixels))) return false;
  const at::Tensor allowed = at::tensor(at::IntArrayRef(values)).to(at::kFloat);
  return std::ranges::all_of(pixels[0].flatten().split(1 << 20), [&](const at::Tensor& part) {
    return at::isin(part.to(at::kFloat), allowed).all().item<bool>();
  });
}

}  // namespace

Guard::Guard(Session& session, ResultPlace place)
    : session_(session),
      place_(std::move(place)),
      among_inputs_(place_.folder),
      has_addresses_(!place_.address.empty()) {
  describe(Json::object());
}

fs::path Guard::fetch_input(const std::string& given) {
  fs::path local = staged(session_, given);
  if (is_folder(local)) protect_folder(local, Reach::kImages);
  if (!is_remote(given)) return local;
  has_addresses_ = true;
  if (place_.address.empty()) return local;
  const Address input(given);
  const Address out(place_.address);
  const auto rooted = [](const Address& address) {
    return fs::path("/" + address.path()).lexically_normal();
  };
  const fs::path way = rooted(out).lexically_relative(rooted(input));
  if (input.name() != out.name() || way.empty() || *way.begin() == "..") return local;
  among_inputs_ = (local / way).lexically_normal();
  return local;
}

void Guard::protect_dataset(const std::string& given) {
  if (given.empty()) return;
  const fs::path local = fetch_input(given);
  fs::is_directory(local) ? protect_folder(local, Reach::kAll) : protect_file(local);
}

void Guard::protect_folder(const fs::path& folder, Reach reach) {
  std::error_code unknown;
  Reach& known = folders_.try_emplace(fs::canonical(folder, unknown), reach).first->second;
  known = std::max(known, reach);
}

void Guard::protect_file(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) == 0 && inodes_.emplace(status.st_dev, status.st_ino).second &&
      S_ISREG(status.st_mode)) {
    by_size_.emplace(status.st_size, file);
  }
}

void Guard::protect_source(const fs::path& source) {
  std::error_code absent;
  const fs::path real = fs::canonical(source, absent);
  if (absent) return;
  if (fs::is_directory(real)) protect_folder(real, Reach::kImages);
  protect_file(source);
  for (const fs::path& path : {real, real_place(source)})
    namesakes_.emplace(without_suffix(path), source);
}

void Guard::protect_sample(const fs::path& file) {
  if (file.empty()) return;
  protect_source(file);
  protect_folder(real_place(file).parent_path(), Reach::kOwnImages);
}

void Guard::describe(const Json& description) {
  label_values_.resize(std::max(member(description, "classes").size(), kUsualClasses) + 1);
  std::iota(label_values_.begin(), label_values_.end(), 0);
  label_values_.push_back(UINT8_MAX);
  for (const Json& id : member(description, "category_ids")) {
    if (id.is_number_integer()) label_values_.push_back(id);
  }
}

bool Guard::is_input(const fs::path& file) const {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 && inodes_.contains({status.st_dev, status.st_ino});
}

bool Guard::is_image(const fs::path& file) const {
  return without_suffix(file).native() != file.native() ||
         claim_of(session_.registry(), file).reader != nullptr;
}

fs::path Guard::without_suffix(const fs::path& file) const {
  const std::string& name = file.native();
  if (lowercase(name).ends_with(kArraySuffix)) return fs::path(file).replace_extension();
  return name.substr(0, name.size() - claim_of(session_.registry(), file).suffix_length);
}

bool Guard::is_in_input_folder(const fs::path& place) const {
  Reach needed = is_image(place) ? Reach::kOwnImages : Reach::kAll;
  for (fs::path above = place; above.has_relative_path();) {
    above = above.parent_path();
    if (const auto found = folders_.find(above); found != folders_.end() && found->second >= needed)
      return true;
    needed = std::max(needed, Reach::kImages);
  }
  return false;
}

void Guard::refuse(const fs::path& name, const std::string& reason) const {
  const fs::path shown = place_.address.empty() ? place_.folder : fs::path(place_.address);
  throw InputError("{}: {}; choose another --out", (shown / name).string(), reason);
}

void Guard::check(const StagedFile& file, const fs::path& earlier, const ResultList& list,
                  Session& reader) {
  const fs::path old = earlier / file.name;
  const fs::path place = real_place(among_inputs_ / file.name);
  if (is_input(old)) refuse(file.name, kIsAnInput);
  check_neighbours(file, place, list);
  for (fs::path above = file.name.parent_path(); !above.empty(); above = above.parent_path()) {
    if (fs::is_regular_file(earlier / above))
      refuse(above, "it is a file, and the results need a folder of that name");
  }
  if (!is_present(old)) return;
  if (!fs::is_regular_file(old)) refuse(file.name, "it is no file, and a result has that name");
  if (fs::file_size(old) == 0) return;

  const std::string checksum = checksum_of_file(reader, old);
  if (has_addresses_) {
    for (auto [input, end] = by_size_.equal_range(fs::file_size(old)); input != end; ++input) {
      if (checksum_of_file(reader, input->second) == checksum) refuse(file.name, kIsAnInput);
    }
  }
  if (list.find(file.name, checksum) != nullptr || checksum == checksum_of_file(reader, file.path))
    return;
  if (list.has(file.name)) {
    refuse(file.name,
           "it has changed since it was written as a result, and is not replaced unless you "
           "delete it");
  }
  check_unlisted(file, place, old, reader);
}

/// A result that is named like an image or its mask, and lies beside it, would be taken for it.
void Guard::check_neighbours(const StagedFile& file, const fs::path& place,
                             const ResultList& list) {
  if (!is_image(place)) return;
  const fs::path bare = without_suffix(place);
  if (const auto found = namesakes_.find(bare); found != namesakes_.end())
    refuse(file.name, "it would be written beside " + found->second);
  const fs::path folder = place.parent_path();
  if (!holds_labels_of(folder, file.source)) return;
  const auto [labels, is_new] = label_folders_.try_emplace(folder);
  if (is_new) {
    for (const fs::path& found : entries_of(folder))
      labels->second.emplace(without_suffix(found).filename(), found.filename());
  }
  for (auto [label, end] = labels->second.equal_range(bare.filename()); label != end; ++label) {
    const fs::path name = file.name.parent_path() / label->second;
    if (!list.has(name)) refuse(name, "it holds the mask of " + file.source.string());
  }
}

/// The file may be a result from before folders had lists, or the user's own.
void Guard::check_unlisted(const StagedFile& file, const fs::path& place, const fs::path& old,
                           Session& reader) const {
  const bool among_data =
      is_in_input_folder(place) || holds_labels_of(place.parent_path(), file.source);
  const bool is_named_like_source = without_suffix(file.name) == file.stem;
  if (!among_data && !is_named_like_source) return;
  const at::Tensor fresh = pixels_in(reader, file.path);
  if (!among_data && !is_label_map(fresh, label_values_)) return;
  const at::Tensor before = fresh.defined() ? pixels_in(reader, old) : at::Tensor();
  if (before.defined() && before.dtype() == fresh.dtype() && before.equal(fresh)) return;
  if (!among_data && is_label_map(before, label_values_)) return;
  refuse(file.name,
         fmt::format("it {}, and is not replaced unless you delete it",
                     among_data ? "lies among the inputs, is not known to be an earlier result"
                                : "holds no labels, so it is no earlier result"));
}

}  // namespace toolkit
