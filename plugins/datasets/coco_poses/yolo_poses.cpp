#include "yolo_poses.hpp"

#include "common/files/yaml_file.hpp"

namespace {

namespace fs = common::fs;
using common::CocoFile;
using common::Skeleton;

/// A joint may lie somewhat outside its image, but one in pixels lies further.
constexpr double kLargestShare = 2;
constexpr size_t kLongestJointName = 200;

/// -1 unless it is a whole number.
int64_t number_of(const YAML::Node& node) {
  return common::parse_whole_number(node.Scalar()).value_or(-1);
}

std::vector<int64_t> read_flips(const YAML::Node& list, int64_t joints, const fs::path& file) {
  std::vector<int64_t> mirrored;
  for (size_t i = 0; list.IsSequence() && i < list.size(); ++i)
    mirrored.push_back(number_of(list[i]));
  bool paired = std::ssize(mirrored) == joints;
  for (int64_t j = 0; paired && j < joints; ++j)
    paired = mirrored[j] >= 0 && mirrored[j] < joints && mirrored[mirrored[j]] == j;
  if (paired) return mirrored;
  throw tk::BadInput(common::place_of(file, list), ": 'flip_idx' must give each of the ", joints,
                     " joints its partner in a mirror, or itself, counting from 0");
}

std::vector<std::string> read_joints(const YAML::Node& list, int64_t joints, const fs::path& file) {
  std::vector<std::string> names;
  for (size_t i = 0; list.IsSequence() && i < list.size(); ++i) {
    const std::string_view name = common::trim(list[i].Scalar());
    if (!name.empty() && name.size() <= kLongestJointName) names.emplace_back(name);
  }
  if (std::ssize(names) == joints && list.size() == names.size()) return names;
  throw tk::BadInput(common::place_of(file, list),
                     ": 'kpt_names' must list a name for each of the ", joints, " joints");
}

/// kpt_names is one list for all classes, or a map of lists from their numbers or their names.
std::vector<std::string> joints_of(const std::string& class_name, const YAML::Node& listed,
                                   const yolo::Layout& layout) {
  if (!listed || listed.IsNull()) return {};
  const yolo::Keypoints& keypoints = layout.keypoints;
  if (!listed.IsMap()) return read_joints(listed, keypoints.joints, keypoints.file);
  for (const auto& entry : listed) {
    const int64_t number = number_of(entry.first);
    const auto named = layout.names.find(number);
    if (entry.first.Scalar() == class_name ||
        class_name == (named != layout.names.end() ? named->second : tk::concat("class_", number)))
      return read_joints(entry.second, keypoints.joints, keypoints.file);
  }
  return {};
}

/// x, y and visibility of each. Without the third, a joint is unlabelled at or before 0, 0.
std::vector<double> with_visibility(std::span<const double> numbers, size_t each) {
  std::vector<double> joints;
  for (size_t i = 0; i < numbers.size(); i += each) {
    const double x = numbers[i];
    const double y = numbers[i + 1];
    const bool labelled = each == 3 ? numbers[i + 2] > 0 : x >= 0 && y >= 0 && x + y > 0;
    if (labelled && std::max(x, y) >= kLargestShare) {
      throw tk::BadInput("the joint at ", x, ", ", y, " is not in shares of the image, from 0 to ",
                         "1; divide pixels by the image's width and height");
    }
    joints.insert(joints.end(), {x, y, labelled ? 2.0 : 0.0});
  }
  return joints;
}

}  // namespace

std::vector<std::string> numbered_joints(int64_t count) {
  std::vector<std::string> names;
  while (std::ssize(names) < count) names.push_back(tk::concat("joint_", names.size()));
  return names;
}

YoloPoses::YoloPoses(const tk::Setup& setup) : files_(setup) {
  const yolo::Keypoints& keypoints = files_.layout().keypoints;
  if (keypoints.joints == 0) {
    throw tk::BadInput(setup.path, ": it is a YOLO dataset without keypoints; for poses, its YAML ",
                       "file needs a kpt_shape, such as [17, 3]");
  }
  for (const auto& [split, images] : files_.splits()) {
    std::set<std::string> ids;
    CocoFile& file = splits_[split];
    for (const yolo::Image& image : images) {
      const std::string stem = image.path.stem();
      const std::optional<int64_t> number = common::parse_id(stem);
      const std::string id = number ? std::to_string(*number) : stem;
      add_image(image, ids.insert(id).second ? id : tk::concat(id, "#", file.images.size()), file);
    }
  }
  files_.finish(setup);

  const YAML::Node yaml = common::read_yaml_map(keypoints.file);
  if (const YAML::Node flips = yaml["flip_idx"]; flips && flips.size() + flips.Scalar().size() > 0)
    mirrored_ = read_flips(flips, keypoints.joints, keypoints.file);
  for (auto& [split, file] : splits_) {
    std::set<std::string> used;
    for (const CocoFile::Annotation& item : file.annotations) used.insert(item.category_id);
    for (const std::string& name : used)
      file.categories.push_back(
          {name, name, joints_of(name, yaml["kpt_names"], files_.layout()), {}});
  }
}

void YoloPoses::add_image(const yolo::Image& image, const std::string& id, CocoFile& file) {
  const bool known = files_.read(image, [&](const yolo::Line& line, const common::Place& place) {
    if (line.keypoints.empty()) throw tk::BadInput("the line has a box, but no keypoints");
    if (line.box.width() < 0 || line.box.height() < 0)
      throw tk::BadInput("the box has a negative width or height");
    const tk::Box box = intersection(line.box, {0, 0, 1, 1});
    if (box.empty()) {
      tk::report_problem(TK_WARNING, place(), "it has no area within its image, and is not used");
      return;
    }
    CocoFile::Annotation item;
    item.image_id = id;
    item.category_id = line.class_name;
    item.bbox = {box.x0, box.y0, box.width(), box.height()};
    item.keypoints = with_visibility(line.keypoints, files_.layout().keypoints.each);
    file.annotations.push_back(std::move(item));
  });
  if (known) file.images.push_back({id, image.path});
}

std::vector<common::CocoSource> YoloPoses::sources() const {
  std::vector<common::CocoSource> sources;
  for (const auto& [split, file] : splits_) {
    const auto place = split == "train" ? sources.begin() : sources.end();
    if (!file.images.empty())
      sources.insert(place, {split, files_.layout().splits.at(split)[0], {fs::path()}});
  }
  return sources;
}

Skeleton YoloPoses::skeleton(const CocoFile::Category& category) const {
  const yolo::Keypoints& keypoints = files_.layout().keypoints;
  const bool named = !category.keypoints.empty();
  // A count alone could be any animal's.
  const std::optional<Skeleton> known = Skeleton::built_in(category.keypoints, keypoints.joints);
  if (known && (known->mirrored() == mirrored_ || (named && mirrored_.empty()))) return *known;

  Skeleton skeleton =
      Skeleton::of_names(named ? category.keypoints : numbered_joints(keypoints.joints));
  if (mirrored_.empty()) return skeleton;
  skeleton.mirrors = true;
  skeleton.flip_pairs.clear();
  for (int64_t joint = 0; joint < keypoints.joints; ++joint) {
    if (joint < mirrored_[joint]) skeleton.flip_pairs.push_back({joint, mirrored_[joint]});
  }
  return skeleton;
}
