#include <unordered_map>

#include "common/boxes/coco_layout.hpp"
#include "common/boxes/detection_index.hpp"

namespace {

namespace fs = common::fs;
using common::CocoFile;

using Source = common::CocoSource;

std::vector<Source> find_sources(const fs::path& path) {
  return common::find_coco_sources(path, "instances_");
}

/// Roboflow begins with a category that is only the heading of the others.
void drop_heading(CocoFile& file) {
  if (file.categories.size() < 2 || file.categories[0].parent != "none") return;
  const CocoFile::Category& first = file.categories[0];
  const bool heads_all = std::all_of(file.categories.begin() + 1, file.categories.end(),
                                     [&](const auto& other) { return other.parent == first.name; });
  if (heads_all &&
      std::ranges::count(file.annotations, first.id, &CocoFile::Annotation::category_id) == 0)
    file.categories.erase(file.categories.begin());
}

/// labelme and torchvision list the background as a category. Plain "background" may be a class.
std::set<std::string> background_ids(const CocoFile& file) {
  std::set<std::string> ids;
  for (const CocoFile::Category& category : file.categories) {
    if (!common::is_background(category.name) && category.name != "__ignore__") continue;
    if (category.name.starts_with('_') ||
        std::ranges::count(file.annotations, category.id, &CocoFile::Annotation::category_id) == 0)
      ids.insert(category.id);
  }
  return ids;
}

class Coco : public common::DetectionIndex {
 public:
  static bool recognize(const std::string& path) { return !find_sources(path).empty(); }

  explicit Coco(const tk::Setup& setup)
      : DetectionIndex(setup, common::coco_root(setup.path)),
        background_class_(setup.options["background_class"].as<bool>()) {
    const std::vector<Source> sources = find_sources(setup.path);
    if (sources.empty()) {
      throw tk::BadInput(setup.path,
                         ": it has no annotations/instances_SPLIT.json, "
                         "SPLIT/_annotations.coco.json, result.json or annotations.json");
    }
    for (const Source& source : sources) add_file(source);
    warn_of_unlisted();
    describe(setup);
    describe_category_ids(setup);
    if (has_keypoints_) setup.describe.set("unread_labels", "keypoints");
  }

 private:
  void add_file(const Source& source) {
    CocoFile file = common::read_coco_file(
        source.annotations, wants_outlines() ? common::Outlines::kRead : common::Outlines::kSkip);
    const std::string path = source.annotations.string();
    if (file.is_results)
      throw tk::BadInput(path, ": it is a list of results, not a COCO annotation file");

    drop_heading(file);
    const auto backgrounds = background_class_ ? std::set<std::string>() : background_ids(file);
    std::erase_if(file.categories, [&](const auto& one) { return backgrounds.contains(one.id); });
    std::unordered_map<std::string, std::string> names;
    for (const CocoFile::Category& category : file.categories) {
      names[category.id] = category.name;
      add_class(category.name);
      has_keypoints_ = has_keypoints_ || !category.keypoints.empty();
    }
    note_category_ids(path, file);

    std::unordered_map<std::string, ImagePointer> images;
    add_to_split(source.split, nullptr);
    const std::vector<fs::path> paths = find_images(source, file);
    for (size_t i = 0; i < paths.size(); ++i) {
      const CocoFile::Image& image = file.images[i];
      images[image.id] = make_image({paths[i], image.id, image.width, image.height},
                                    [&] { return tk::concat(path, ": image ", image.id); });
      add_to_split(source.split, images[image.id]);
    }

    for (size_t i = 0; i < file.annotations.size(); ++i) {
      const CocoFile::Annotation& item = file.annotations[i];
      if (backgrounds.contains(item.category_id)) continue;
      const Place place = [&] { return annotation_place(path, file, i); };
      common::Outline outline = wants_outlines() ? std::move(file.outlines[i]) : common::Outline();
      if (const auto fault = file.outline_faults.find(i); fault != file.outline_faults.end())
        tk::report_problem(TK_ERROR, place(), fault->second);
      const auto image = images.find(item.image_id);
      const auto name = names.find(item.category_id);
      if (image == images.end()) {
        tk::report_problem(TK_ERROR, place(), "'images' has none with that id");
      } else if (name == names.end()) {
        tk::report_problem(TK_ERROR, place(),
                           "'categories' has none with the id '" + item.category_id + "'");
      } else if (!item.bbox && outline.empty()) {
        tk::report_problem(TK_ERROR, place(), "it needs a 'bbox' of x, y, width and height");
      } else if (image->second) {
        common::report_fault(place, [&] {
          const tk::Box box = item.bbox ? common::box_of(*item.bbox) : outline.bounds();
          add_object(*image->second, name->second,
                     {.box = box, .area = item.area.value_or(0), .crowd = item.crowd}, place,
                     std::move(outline));
        });
      }
    }
  }

  /// Classes are matched by name, but results are written with one id for each.
  void note_category_ids(const std::string& path, const CocoFile& file) {
    std::map<std::string, std::string> ids;
    for (const CocoFile::Category& category : file.categories) ids[category.name] = category.id;
    for (const auto& [name, id] : ids) {
      const std::string& first = category_ids_.try_emplace(name, id).first->second;
      if (first == id) continue;
      tk::report_problem(
          TK_WARNING, path,
          tk::concat("'", name, "' has the id ", id, " here; results use its other id, ", first));
    }
  }

  void describe_category_ids(const tk::Setup& setup) const {
    int64_t highest = 0;
    for (const auto& [name, id] : category_ids_)
      highest = std::max(highest, common::parse_id(id).value_or(0));
    for (const std::string& name : classes()) {
      const auto known = category_ids_.find(name);
      const std::string id =
          known != category_ids_.end() ? known->second : std::to_string(++highest);
      const tk::NodeWriter entry = setup.describe["category_ids"].append();
      if (const auto number = common::parse_id(id)) {
        entry.assign(*number);
      } else {
        entry.assign(id);
      }
    }
  }

  bool background_class_;
  std::map<std::string, std::string> category_ids_;
  bool has_keypoints_ = false;
};

}  // namespace

TK_PLUGIN(tk::dataset<Coco>("coco"))
