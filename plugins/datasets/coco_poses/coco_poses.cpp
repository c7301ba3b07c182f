#include <unordered_map>

#include "annotation_files.hpp"
#include "common/boxes/objects.hpp"
#include "common/files/locate.hpp"
#include "common/files/sources.hpp"
#include "common/images/image_files.hpp"
#include "common/poses/pose_kind.hpp"
#include "common/poses/poses.hpp"
#include "common/poses/skeleton.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"
#include "yolo_poses.hpp"

namespace {

namespace fs = common::fs;
using common::CocoFile;
using common::CocoSource;
using common::JointOrder;
using common::Pose;
using common::PoseKind;
using common::Skeleton;

/// The images of "train", where validation has to be held out of that.
constexpr const char* kWholeImages = "images";

struct Entry {
  std::string name;
  fs::path path;
  CocoFile::Image image;
  std::vector<Pose> usable{};
  std::vector<Pose> truths{};
};

Skeleton skeleton_of(const PoseKind& kind, const fs::path& path) {
  const CocoFile::Category& category = kind.category;
  const int64_t joints = kind.joints;
  if (const auto known = Skeleton::built_in(category.keypoints, joints)) return *known;
  Skeleton skeleton =
      Skeleton::of_names(category.keypoints.empty() ? numbered_joints(joints) : category.keypoints);
  for (size_t i = 0; i + 1 < category.limbs.size(); i += 2) {
    const std::array<int64_t, 2> limb{std::llround(category.limbs[i]) - 1,
                                      std::llround(category.limbs[i + 1]) - 1};
    if (std::ranges::min(limb) >= 0 && std::ranges::max(limb) < skeleton.size())
      skeleton.limbs.push_back(limb);
  }
  tk::log(TK_INFO, tk::concat("The skeleton is made from the names in ", path.string(), ": ",
                              skeleton.size(), " joints, and ", skeleton.flip_pairs.size(),
                              " pairs of left and right"));
  return skeleton;
}

/// From shares of the image. Joints count from the first pixel's centre, and shares from its
/// corner.
std::vector<Pose> in_pixels(std::vector<Pose> poses, tk::Size size) {
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  for (Pose& pose : poses) {
    for (common::Joint& joint : pose.joints)
      joint = {joint.x * width - 0.5, joint.y * height - 0.5, joint.weight};
    const tk::Box& box = pose.box;
    pose.box = {box.x0 * width, box.y0 * height, box.x1 * width, box.y1 * height};
    pose.area = pose.box.area();
  }
  return poses;
}

bool is_readable(const Entry& entry) {
  std::error_code absent;
  return fs::is_regular_file(entry.path, absent);
}

std::vector<common::Object> boxes_of(const std::vector<Pose>& poses, tk::Size size) {
  const tk::Box image = common::whole_image(size);
  std::vector<common::Object> objects;
  for (const Pose& pose : poses) {
    const tk::Box box = intersection(pose.box, image);
    if (box.empty()) continue;
    objects.push_back(
        {.box = box, .area = pose.area > 0 ? pose.area : box.area(), .crowd = pose.crowd});
  }
  return objects;
}

class CocoPoses {
 public:
  /// A folder that has boxes too is taken for those, unless this format is asked for.
  static bool recognize(const std::string& path) {
    return !common::find_coco_sources(path, kPrefix).empty() &&
           common::find_coco_sources(path, "instances_").empty();
  }

  explicit CocoPoses(const tk::Setup& setup)
      : root_(common::coco_root(common::data_path(setup.path))),
        by_name_(setup.options["by_name"].as<bool>()),
        only_boxes_(setup.options["boxes"].as<bool>()),
        skeleton_given_(setup.options["skeleton"].size() > 0) {
    std::vector<CocoSource> sources = present_sources(setup);
    const auto exists = [](const CocoSource& source) { return fs::exists(source.annotations); };
    std::optional<YoloPoses> yolo;
    if (std::ranges::none_of(sources, exists) && yolo::is_dataset(setup.path))
      sources = yolo.emplace(setup).sources();
    in_shares_ = yolo.has_value();
    const auto count = [&](const char* split) {
      return std::ranges::count(sources, split, &CocoSource::split);
    };
    lists_images_ = !only_boxes_ && count("train") == 1 && count("val") + count(kWholeImages) == 0;
    if (lists_images_ && sources.size() == 1) setup.describe.set("scoring_split", kWholeImages);
    if (sources.empty() && !yolo) {
      throw tk::BadInput(setup.path,
                         ": it has no annotations/person_keypoints_SPLIT.json, no "
                         "SPLIT/_annotations.coco.json and no data.yaml");
    }
    if (sources.empty()) throw tk::BadInput(setup.path, ": none of its splits has label files");
    load_skeletons(setup);

    const auto first_joints = setup.options["first_joints"].list<int64_t>();
    std::vector<fs::path> listed;
    for (size_t i = 0; i < sources.size(); ++i) {
      const CocoSource& source = sources[i];
      const CocoFile file =
          yolo ? yolo->file(source.split) : common::read_coco_file(source.annotations);
      common::declare_source(setup, source.annotations);
      const int64_t first =
          source.split == "train" && i < first_joints.size() ? first_joints[i] : 0;
      const PoseKind kind = choose_kind(setup, file, source.annotations, first);
      if (parts_.empty())
        parts_ = {yolo ? yolo->skeleton(kind.category) : skeleton_of(kind, source.annotations)};
      joints_ = Skeleton::join(parts_).size();
      add_file(source, file, kind, first, listed);
    }
    if (!only_boxes_ && !Skeleton::join(parts_).mirrors) {
      tk::log(TK_INFO,
              tk::concat(
                  "Crops are not mirrored, as it is not known which joints that would swap; ",
                  yolo ? "flip_idx in the YAML file" : "flip_pairs in --set dataset.skeleton=FILE",
                  " can say"));
    }
    common::warn_of_unlisted({listed.begin(), listed.end()});
    if (!only_boxes_) Skeleton::join(parts_).describe(setup.describe);
    setup.describe.set("channels", 3);
    describe_splits(setup);
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const Entry& entry = splits_.at(split).at(index);
    common::read_sample_image(sample, entry.path);
    const auto [height, width] = tk::image_size(sample);
    const CocoFile::Image& image = entry.image;
    if (image.width > 0 &&
        (std::llround(image.width) != width || std::llround(image.height) != height)) {
      throw tk::BadInput(entry.path.string(), ": the image is ", width, "x", height,
                         ", but its annotations are for ", image.width, "x", image.height);
    }
    const auto placed = [&, size = tk::image_size(sample)](const std::vector<Pose>& poses) {
      return in_shares_ ? in_pixels(poses, size) : poses;
    };
    if (only_boxes_) {
      write_truth(sample, boxes_of(placed(entry.truths), {height, width}));
    } else {
      write_pose_sample(sample, placed(entry.usable), placed(entry.truths), joints_);
    }
    sample.set_text("image_id", image.id);
  }

  std::string name(const std::string& split, int64_t index) const {
    return splits_.at(split).at(index).name;
  }

 private:
  void describe_splits(const tk::Setup& setup) const {
    for (const auto& [split, entries] : splits_) {
      setup.describe["splits"][split].set("samples", entries.size());
      for (const Entry& entry : entries) {
        for (const char* list : {"groups", "files"})
          setup.describe["splits"][split][list].append().assign(entry.path.string());
      }
    }
  }

  void load_skeletons(const tk::Setup& setup) {
    const auto named = setup.options["skeleton"].list<std::string>();
    if (named.size() < 2 && setup.description["skeleton"])
      parts_ = {Skeleton::from(setup.description)};
    if (parts_.empty()) std::ranges::transform(named, std::back_inserter(parts_), Skeleton::load);
    for (const std::string& name : named) {
      if (fs::is_regular_file(name)) common::declare_source(setup, name);
    }
  }

  /// The first file's gives the class its name, unless the run has one.
  PoseKind choose_kind(const tk::Setup& setup, const CocoFile& file, const fs::path& path,
                       int64_t first_joint) const {
    const auto classes = setup.description["classes"].list<std::string>();
    PoseKind kind =
        PoseKind::choose(file, path, classes.size() == 1 ? classes[0] : "",
                         parts_.empty() ? common::JointNames() : part_at(first_joint).names);
    if (classes.size() != 1) setup.describe.set("classes", std::vector{kind.category.name});
    if (!by_name_) return {kind.category, kind.joints};
    if (!kind.others.empty()) {
      tk::report_problem(TK_WARNING, path,
                         kind.omission() + "; --set data.classes=NAME chooses the category");
    }
    return kind;
  }

  const Skeleton& part_at(int64_t first_joint) const {
    int64_t start = 0;
    for (const Skeleton& part : parts_) {
      if (std::exchange(start, start + part.size()) == first_joint) return part;
    }
    throw tk::BadInput("dataset.first_joints: none of the skeletons begins at joint ", first_joint);
  }

  Pose pose_of(const CocoFile::Annotation& item, const tk::Box& box, int64_t first_joint,
               const JointOrder& order) const {
    const Skeleton& part = part_at(first_joint);
    Pose pose{common::Joints(joints_), box};
    pose.area = item.area.value_or(pose.box.area());
    pose.crowd = item.crowd;
    for (int64_t j = 0; j < part.size() && item.keypoint_count != 0; ++j) {
      if (order[j] < 0) continue;
      const double* const joint = &item.keypoints[3 * order[j]];
      pose.joints[first_joint + j] = {joint[0], joint[1],
                                      joint[2] >= part.least_visibility ? 1.0 : 0.0};
    }
    return pose;
  }

  /// Returns false for a labelled person whose box leaves nothing to crop.
  bool add_pose(Entry& entry, Pose pose) const {
    entry.truths.push_back(pose);
    if (entry.image.width > 0)
      pose.box = intersection(pose.box, {0, 0, entry.image.width, entry.image.height});
    const bool labelled =
        std::ranges::any_of(pose.joints, [](const auto& joint) { return joint.weight > 0; });
    if (!labelled || pose.crowd) return true;
    const double least = in_shares_ ? 0 : 1;
    if (pose.area <= 0 || pose.box.width() <= least || pose.box.height() <= least) return false;
    entry.usable.push_back(pose);
    return true;
  }

  /// A detector is to find that object too.
  void add_box_without_joints(std::unordered_map<std::string, Entry>& entries,
                              const CocoFile::Annotation& item, const PoseKind& kind) const {
    const bool is_of_kind =
        item.category_id == kind.category.id || kind.members.contains(item.category_id);
    if (!is_of_kind || !item.bbox || !entries.contains(item.image_id)) return;
    const tk::Box box = common::box_of(*item.bbox);
    if (box.empty()) return;
    entries[item.image_id].truths.push_back({.joints = common::Joints(joints_),
                                             .box = box,
                                             .area = item.area.value_or(box.area()),
                                             .crowd = item.crowd});
  }

  void add_file(const CocoSource& source, const CocoFile& file, const PoseKind& kind,
                int64_t first_joint, std::vector<fs::path>& listed) {
    const std::vector<fs::path> paths = find_images(source, file);
    std::unordered_map<std::string, Entry> entries;
    for (size_t i = 0; i < paths.size(); ++i)
      entries[file.images[i].id] = {paths[i].lexically_proximate(root_), paths[i], file.images[i]};

    common::JointOrders orders(kind, part_at(first_joint), skeleton_given_, source.annotations);
    for (size_t i = 0; i < file.annotations.size(); ++i) {
      const CocoFile::Annotation& item = file.annotations[i];
      const auto place = [&] { return annotation_place(source.annotations, file, i); };
      if (kind.others.contains(item.category_id)) continue;
      if (item.keypoints.empty()) {
        if (only_boxes_) add_box_without_joints(entries, item, kind);
        continue;
      }
      const JointOrder* const order = orders.of(item);
      if (order == nullptr) {
        throw tk::BadInput(place(), ": it has ", static_cast<double>(item.keypoints.size()) / 3,
                           " joints, but the skeleton has ", part_at(first_joint).size(),
                           "; give the right one with --set dataset.skeleton=NAME or FILE");
      }
      if (!entries.contains(item.image_id)) {
        tk::report_problem(TK_ERROR, place(), "'images' has none with that id");
      } else if (!item.bbox) {
        tk::report_problem(TK_ERROR, place(), "it needs a 'bbox' of x, y, width and height");
      } else if ((*item.bbox)[2] < 0 || (*item.bbox)[3] < 0) {
        tk::report_problem(TK_ERROR, place(), "its 'bbox' has a negative width or height");
      } else if (!add_pose(entries[item.image_id],
                           pose_of(item, common::box_of(*item.bbox), first_joint, *order))) {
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
    const bool by_person = source.split == "train" && !only_boxes_;
    if (by_person && lists_images_ && fs::exists(entry.path))
      splits_[kWholeImages].push_back(entry);
    // An image that the pose network does not need must not stop its detector either.
    if (source.split == "train" && entry.usable.empty() && (by_person || !is_readable(entry)))
      return;
    if (!is_readable(entry)) {
      tk::report_problem(TK_ERROR, source.annotations,
                         "the image " + entry.path.string() + " does not exist");
    } else if (!by_person) {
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
  bool by_name_;
  bool only_boxes_;
  bool skeleton_given_;
  bool in_shares_ = false;
  std::vector<Skeleton> parts_;
  int64_t joints_ = 0;
  bool lists_images_ = false;
  std::map<std::string, std::vector<Entry>> splits_;
};

}  // namespace

TK_PLUGIN(tk::dataset<CocoPoses>("coco_poses"))
