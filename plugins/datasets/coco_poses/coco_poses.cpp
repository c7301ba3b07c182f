#include <unordered_map>

#include "common/coco_layout.hpp"
#include "common/geometry.hpp"
#include "common/locate.hpp"
#include "common/poses.hpp"
#include "common/skeleton.hpp"
#include "common/sources.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;
using common::CocoFile;
using common::CocoSource;
using common::Pose;
using common::Skeleton;

constexpr const char* kPrefix = "person_keypoints_";

/// The images of a lone file, which is "train" too.
constexpr const char* kWholeImages = "images";

struct Entry {
  std::string name;
  fs::path path;
  CocoFile::Image image;
  std::vector<Pose> usable{};
  std::vector<Pose> truths{};
};

std::vector<CocoSource> choose_sources(const tk::Setup& setup) {
  const fs::path root = common::coco_root(setup.path);
  const auto files = setup.options["train_annotations"].list<std::string>();
  const auto folders = setup.options["train_images"].list<std::string>();
  if (files.empty() && !setup.options["val_annotations"])
    return common::find_coco_sources(setup.path, kPrefix);
  if (files.size() != folders.size())
    throw tk::BadInput("dataset.train_images needs a folder for each of dataset.train_annotations");
  std::vector<CocoSource> sources;
  sources.reserve(files.size() + 1);
  for (size_t i = 0; i < files.size(); ++i)
    sources.push_back({"train", root / files[i], {root / folders[i]}});
  if (const tk::Node val = setup.options["val_annotations"]) {
    const tk::Node folder = setup.options["val_images"];
    sources.push_back(
        {"val", root / val.as<std::string>(), {folder ? root / folder.as<std::string>() : root}});
  }
  // The names may be those of other data, which a checkpoint was trained on.
  const auto exists = [](const CocoSource& source) { return fs::exists(source.annotations); };
  std::vector<CocoSource> found = common::find_coco_sources(setup.path, kPrefix);
  return std::ranges::none_of(sources, exists) && !found.empty() ? found : sources;
}

/// Someone who only scores need not have the training data.
std::vector<CocoSource> present_sources(const tk::Setup& setup) {
  std::vector<CocoSource> sources = choose_sources(setup);
  const auto has_images = [](const CocoSource& source) {
    return std::ranges::any_of(source.image_folders, [&](const fs::path& folder) {
      // A folder of other splits' folders does not count.
      return std::ranges::any_of(common::files_in(folder, ""), common::is_image_file) ||
             (folder == source.image_folders[0] && fs::exists(folder));
    });
  };
  const auto absent = std::ranges::find_if(sources, [&](const CocoSource& source) {
    return source.split == "train" && !(fs::exists(source.annotations) && has_images(source));
  });
  if (absent == sources.end() || sources.back().split == "train") return sources;
  tk::log(TK_WARNING, absent->annotations.string() +
                          " or its folder of images does not exist, so there is no split 'train'");
  std::erase_if(sources, [](const CocoSource& source) { return source.split == "train"; });
  return sources;
}

/// The category that has keypoints, and how many its first annotation has.
std::pair<CocoFile::Category, int64_t> posed_category(const CocoFile& file, const fs::path& path) {
  const auto first = std::ranges::find_if(file.annotations,
                                          [](const auto& item) { return !item.keypoints.empty(); });
  if (first == file.annotations.end())
    throw tk::BadInput(path.string(), ": none of its annotations has 'keypoints'");
  const auto found =
      std::ranges::find(file.categories, first->category_id, &CocoFile::Category::id);
  return {found != file.categories.end() ? *found
                                         : CocoFile::Category{first->category_id, "person", {}, {}},
          std::ssize(first->keypoints) / 3};
}

Skeleton skeleton_of(const CocoFile& file, const fs::path& path) {
  const auto [category, joints] = posed_category(file, path);
  if (const auto known = Skeleton::built_in(category.keypoints, joints)) return *known;
  if (category.keypoints.empty())
    throw tk::BadInput(path.string(), ": it does not name its ", joints,
                       " joints; add --set dataset.skeleton=FILE");
  Skeleton skeleton = Skeleton::of_names(category.keypoints);
  for (size_t i = 0; i + 1 < category.limbs.size(); i += 2) {
    const std::array<int64_t, 2> limb{std::llround(category.limbs[i]) - 1,
                                      std::llround(category.limbs[i + 1]) - 1};
    if (std::ranges::min(limb) >= 0 && std::ranges::max(limb) < skeleton.size())
      skeleton.limbs.push_back(limb);
  }
  tk::log(TK_WARNING, tk::concat("the skeleton is made from the names in ", path.string(), ": ",
                                 skeleton.size(), " joints, ", skeleton.flip_pairs.size(),
                                 " pairs of left and right, and a sigma of ", skeleton.sigmas[0],
                                 " for each; to choose these, add --set dataset.skeleton=FILE"));
  return skeleton;
}

class CocoPoses {
 public:
  /// A folder that has boxes too is taken for those, unless this format is asked for.
  static bool recognize(const std::string& path) {
    return !common::find_coco_sources(path, kPrefix).empty() &&
           common::find_coco_sources(path, "instances_").empty();
  }

  explicit CocoPoses(const tk::Setup& setup)
      : root_(common::coco_root(common::data_path(setup.path))) {
    const std::vector<CocoSource> sources = present_sources(setup);
    is_lone_file_ = sources.size() == 1 && sources[0].split == "train";
    if (is_lone_file_) setup.describe.set("scoring_split", kWholeImages);
    if (sources.empty()) {
      throw tk::BadInput(setup.path,
                         ": it has no annotations/person_keypoints_SPLIT.json and no "
                         "SPLIT/_annotations.coco.json");
    }
    const auto named = setup.options["skeleton"].list<std::string>();
    if (named.size() < 2 && setup.description["skeleton"])
      parts_ = {Skeleton::from(setup.description)};
    if (parts_.empty()) std::ranges::transform(named, std::back_inserter(parts_), Skeleton::load);
    for (const std::string& name : named) {
      if (fs::is_regular_file(name)) common::declare_source(setup, name);
    }

    const auto first_joints = setup.options["first_joints"].list<int64_t>();
    std::vector<fs::path> listed;
    for (size_t i = 0; i < sources.size(); ++i) {
      const CocoFile file = common::read_coco_file(sources[i].annotations);
      common::declare_source(setup, sources[i].annotations);
      if (parts_.empty()) parts_ = {skeleton_of(file, sources[i].annotations)};
      joints_ = Skeleton::join(parts_).size();
      add_file(sources[i], file,
               sources[i].split == "train" && i < first_joints.size() ? first_joints[i] : 0,
               listed);
      if (setup.description["classes"].size() != 1)
        setup.describe.set("classes",
                           std::vector{posed_category(file, sources[i].annotations).first.name});
    }
    common::warn_of_unlisted({listed.begin(), listed.end()});
    Skeleton::join(parts_).describe(setup.describe);
    setup.describe.set("channels", 3);
    for (const auto& [split, entries] : splits_) {
      setup.describe["splits"][split].set("samples", entries.size());
      for (const Entry& entry : entries) {
        for (const char* list : {"groups", "files"})
          setup.describe["splits"][split][list].append().assign(entry.path.string());
      }
    }
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const Entry& entry = splits_.at(split).at(index);
    sample.read(entry.path);
    const auto [height, width] = common::image_size(sample);
    const CocoFile::Image& image = entry.image;
    if (image.width > 0 &&
        (std::llround(image.width) != width || std::llround(image.height) != height)) {
      throw tk::BadInput(entry.path.string(), ": the image is ", width, "x", height,
                         ", but its annotations are for ", image.width, "x", image.height);
    }
    write_pose_sample(sample, entry.usable, entry.truths, joints_);
    sample.set_text("image_id", image.id);
  }

  std::string name(const std::string& split, int64_t index) const {
    return splits_.at(split).at(index).name;
  }

 private:
  const Skeleton& part_at(int64_t first_joint) const {
    int64_t start = 0;
    for (const Skeleton& part : parts_) {
      if (std::exchange(start, start + part.size()) == first_joint) return part;
    }
    throw tk::BadInput("dataset.first_joints: none of the skeletons begins at joint ", first_joint);
  }

  Pose pose_of(const CocoFile::Annotation& item, const std::array<double, 4>& box,
               int64_t first_joint) const {
    const Skeleton& part = part_at(first_joint);
    Pose pose{common::Joints(joints_), {box[0], box[1], box[0] + box[2], box[1] + box[3]}};
    pose.area = item.area.value_or(pose.box.area());
    pose.crowd = item.crowd;
    for (int64_t j = 0; j < part.size() && item.keypoint_count != 0; ++j) {
      const double* const joint = &item.keypoints[3 * j];
      pose.joints[first_joint + j] = {joint[0], joint[1],
                                      joint[2] >= part.least_visibility ? 1.0 : 0.0};
    }
    return pose;
  }

  /// Returns false for a labelled person whose box leaves nothing to crop.
  static bool add_pose(Entry& entry, Pose pose) {
    entry.truths.push_back(pose);
    if (entry.image.width > 0)
      pose.box = intersection(pose.box, {0, 0, entry.image.width, entry.image.height});
    const bool labelled =
        std::ranges::any_of(pose.joints, [](const auto& joint) { return joint.weight > 0; });
    if (!labelled || pose.crowd) return true;
    if (pose.area <= 0 || pose.box.width() <= 1 || pose.box.height() <= 1) return false;
    entry.usable.push_back(pose);
    return true;
  }

  void add_file(const CocoSource& source, const CocoFile& file, int64_t first_joint,
                std::vector<fs::path>& listed) {
    const std::vector<fs::path> paths = find_images(source, file);
    std::unordered_map<std::string, Entry> entries;
    for (size_t i = 0; i < paths.size(); ++i)
      entries[file.images[i].id] = {paths[i].lexically_proximate(root_), paths[i], file.images[i]};

    const Skeleton& part = part_at(first_joint);
    for (size_t i = 0; i < file.annotations.size(); ++i) {
      const CocoFile::Annotation& item = file.annotations[i];
      const auto place = [&] { return annotation_place(source.annotations, file, i); };
      const int64_t count = std::ssize(item.keypoints);
      if (count == 0) continue;
      if (count != 3 * part.size() && count != 3 * part.annotated_joints) {
        throw tk::BadInput(place(), ": it has ", static_cast<double>(count) / 3,
                           " joints, but the skeleton has ", part.size(),
                           "; give the right one with --set dataset.skeleton=NAME or FILE");
      }
      if (!entries.contains(item.image_id)) {
        tk::report_problem(TK_ERROR, place(), "'images' has none with that id");
      } else if (!item.bbox) {
        tk::report_problem(TK_ERROR, place(), "it needs a 'bbox' of x, y, width and height");
      } else if ((*item.bbox)[2] < 0 || (*item.bbox)[3] < 0) {
        tk::report_problem(TK_ERROR, place(), "its 'bbox' has a negative width or height");
      } else if (!add_pose(entries[item.image_id], pose_of(item, *item.bbox, first_joint))) {
        tk::report_problem(TK_WARNING, place(), "it has no area within its image, and is not used");
      }
    }
    for (const CocoFile::Image& image : file.images) add_entry(source, entries[image.id]);
    std::ranges::copy(paths, std::back_inserter(listed));
  }

  /// Training has a sample for each person, and scoring one for each image.
  void add_entry(const CocoSource& source, const Entry& entry) {
    tk::throw_if_cancelled();
    std::vector<Entry>& split = splits_[source.split];
    if (is_lone_file_ && fs::exists(entry.path)) splits_[kWholeImages].push_back(entry);
    if (source.split == "train" && entry.usable.empty()) return;
    if (std::error_code absent; !fs::is_regular_file(entry.path, absent)) {
      tk::report_problem(TK_ERROR, source.annotations,
                         "the image " + entry.path.string() + " does not exist");
    } else if (source.split != "train") {
      split.push_back(entry);
    } else {
      for (size_t i = 0; i < entry.usable.size(); ++i)
        split.push_back({tk::concat(entry.name, "#", i + 1),
                         entry.path,
                         entry.image,
                         {entry.usable[i]},
                         {entry.usable[i]}});
    }
  }

  fs::path root_;
  std::vector<Skeleton> parts_;
  int64_t joints_ = 0;
  bool is_lone_file_ = false;
  std::map<std::string, std::vector<Entry>> splits_;
};

}  // namespace

TK_PLUGIN(tk::dataset<CocoPoses>("coco_poses"))
