#include "common/output_guard.hpp"

#include "common/pairs.hpp"

namespace common {
namespace {

bool is_same_folder(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

bool is_named(const fs::path& folder, const char* start) {
  return lowercase(folder.filename().string()).starts_with(start);
}

/// Of a file, or of a series' folder.
fs::path folder_above(const fs::path& input) {
  return fs::weakly_canonical(
      fs::absolute(input / "").lexically_normal().parent_path().parent_path());
}

/// Whether `folder` is the masks/ or labels/ that goes with the images/ in which `input` lies.
bool holds_labels_of(const fs::path& folder, const fs::path& input) {
  fs::path labels = fs::weakly_canonical(fs::absolute(folder));
  fs::path images = folder_above(input);
  // As in images/train and masks/train.
  while (labels.has_relative_path() && labels.filename() == images.filename()) {
    labels = labels.parent_path();
    images = images.parent_path();
  }
  return (is_named(labels, "mask") || is_named(labels, "label")) && is_named(images, "image") &&
         is_same_folder(labels.parent_path(), images.parent_path());
}

std::string any_stem(const fs::path& file) {
  return volume_suffix(file).empty() ? file.stem().string() : volume_stem(file);
}

}  // namespace

fs::path OutputGuard::path_for(const tk::Record& source, const fs::path& name) {
  fs::path file = folder_ / name;
  const fs::path folder = file.parent_path();
  const auto [earlier, is_new] = earlier_.try_emplace(folder);
  if (is_new) {
    for (const fs::path& found : files_in(folder, "")) earlier->second.insert(any_stem(found));
  }
  if (earlier->second.contains(any_stem(file)) && holds_labels_of(folder, source.text("path"))) {
    throw tk::BadInput(folder.string(), " holds the mask of ", source.text("path"),
                       "; choose another --out");
  }
  for (const char* key : {"path", "mask_path"}) {
    const fs::path input = source.text(key);
    if (input.empty() || !is_same_folder(folder_above(input), folder)) continue;
    throw tk::BadInput(file.string(), " would be written beside ", input.string(),
                       "; choose another --out");
  }
  return file;
}

}  // namespace common
