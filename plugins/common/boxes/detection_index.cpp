#include "common/boxes/detection_index.hpp"

#include "common/files/locate.hpp"
#include "common/files/names.hpp"
#include "common/images/image_files.hpp"
#include "common/instances/object_masks.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace common {
namespace {

/// How far a box may pass the image's edge through rounding alone, in pixels and as a share.
constexpr double kSlack = 0.02;
constexpr double kSlackShare = 1e-3;
/// Tools that count pixels in another way are off by this much, however small the image.
constexpr double kHarmlessPixels = 2;

std::string corners(const tk::Box& box) {
  return tk::concat("(", box.x0, ", ", box.y0, ") to (", box.x1, ", ", box.y1, ")");
}

/// An outline that is too thin to cover any pixel's centre gets the pixel at its box's.
tk::ObjectMask mask_of(Outline outline, const tk::Box& box, tk::Size size, bool in_shares) {
  if (outline.empty()) return {};
  for (Polygon& polygon : outline.polygons) {
    for (size_t i = 0; in_shares && i < polygon.size(); ++i)
      polygon[i] *= static_cast<double>(i % 2 == 0 ? size.width : size.height);
  }
  const tk::ObjectMask mask = outline.mask(size);
  return mask.empty() ? filled(tk::Box::centered(box.center_x(), box.center_y(), 1, 1)) : mask;
}

}  // namespace

bool report_fault(const Place& place, const std::function<void()>& read) try {
  read();
  return true;
} catch (const tk::Error& error) {
  if (error.status() != TK_BAD_INPUT) throw;
  tk::report_problem(TK_ERROR, place(), error.what());
  return false;
}

/// Clips the box to the image. Returns false if it is too far out to be trusted.
bool DetectionIndex::fit(tk::Box& box, double width, double height, bool in_shares,
                         const Place& place) const {
  const tk::Box inside = intersection(box, {0, 0, width, height});
  const double across = std::max(-box.x0, box.x1 - width);
  const double down = std::max(-box.y0, box.y1 - height);
  const double harmless = in_shares ? kSlackShare : kHarmlessPixels;
  const bool is_far = across > std::max(harmless, overhang_ * width) ||
                      down > std::max(harmless, overhang_ * height);
  const auto report = [&](tk_severity severity, const char* verb, const char* more) {
    tk::report_problem(severity, place(),
                       tk::concat("the box ", corners(box), verb, " the image",
                                  in_shares ? "" : tk::concat(" of ", width, "x", height), more));
  };
  if (inside.empty()) {
    report(TK_ERROR, " lies outside", "");
  } else if (is_far) {
    report(TK_ERROR, " reaches far out of", " (if that is meant, --set dataset.overhang=10)");
  } else if (std::max(across, down) > (in_shares ? kSlackShare : kSlack)) {
    report(TK_WARNING, " was clipped to", "");
  }
  box = inside;
  return !inside.empty() && !is_far;
}

DetectionIndex::DetectionIndex(const tk::Setup& setup, fs::path root)
    : root_(std::move(root)),
      masks_wanted_(setup.description["object_masks"].as_or<std::string>("")),
      overhang_(setup.options["overhang"].as<double>()),
      classes_(setup.description["classes"].list<std::string>()),
      classes_fixed_(!classes_.empty()) {
  data_path(setup.path);
  for (const std::string& name : classes_) {
    if (!labels_.emplace(composed(name), labels_.size()).second)
      throw tk::BadInput("data.classes has '", name, "' twice");
  }
}

DetectionIndex::ImagePointer DetectionIndex::make_image(IndexedImage image, const Place& place) {
  tk::throw_if_cancelled();
  if (std::error_code unreadable; !fs::is_regular_file(image.path, unreadable)) {
    tk::report_problem(TK_ERROR, place(), "the image " + image.path.string() + " does not exist");
    return nullptr;
  }
  return images_.emplace_back(std::make_shared<IndexedImage>(std::move(image)));
}

void DetectionIndex::add_to_split(const std::string& split, const ImagePointer& image) {
  std::vector<ImagePointer>& images = splits_[split];
  if (image) images.push_back(image);
}

void DetectionIndex::add_class(const std::string& name) {
  if (!classes_fixed_ && labels_.emplace(composed(name), classes_.size()).second)
    classes_.push_back(name);
}

void DetectionIndex::add_object(IndexedImage& image, const std::string& class_name, Object object,
                                const Place& place, Outline outline) {
  auto label = labels_.find(class_name);
  if (label == labels_.end()) {
    add_class(class_name);
    label = labels_.find(composed(class_name));
  }
  if (label == labels_.end()) {
    if (unknown_classes_.insert(class_name).second) {
      tk::report_problem(TK_ERROR, place(),
                         tk::concat("the class '", class_name,
                                    "', here and wherever else it occurs, is not one of the ",
                                    classes_.size(), " that the checkpoint or data.classes has"));
    }
    return;
  }
  tk::Box& box = object.box;
  if (box.width() < 0 || box.height() < 0) {
    tk::report_problem(TK_ERROR, place(), "the box " + corners(box) + " ends before it begins");
  } else if (box.empty()) {
    tk::report_problem(TK_WARNING, place(),
                       "the box " + corners(box) + " has no area, and is not used");
  } else if (image.in_shares ? fit(box, 1, 1, true, place)
                             : image.width <= 0 || image.height <= 0 ||
                                   fit(box, image.width, image.height, false, place)) {
    object.label = label->second;
    image.objects.push_back(object);
    if (!wants_outlines()) return;
    const tk::Size size = image.width > 0 && image.height > 0
                              ? tk::Size{std::llround(image.height), std::llround(image.width)}
                              : outline.size;
    if (!outline.counts.empty() && !report_fault(place, [&] { outline.columns(size); }))
      outline = {};
    image.outlines.push_back(std::move(outline));
  }
}

void DetectionIndex::sort_classes(
    const std::function<bool(const std::string&, const std::string&)>& before) {
  if (classes_fixed_) return;
  std::vector<std::string> old = classes_;
  std::ranges::sort(classes_, before);
  for (int64_t label = 0; label < std::ssize(classes_); ++label)
    labels_[composed(classes_[label])] = label;
  std::ranges::transform(old, old.begin(), composed);
  for (const ImagePointer& image : images_) {
    for (Object& object : image->objects) object.label = labels_[old[object.label]];
  }
}

void DetectionIndex::assign_ids(const Stems& stems) {
  std::set<int64_t> used;
  for (const auto& [stem, image] : stems) {
    const std::optional<int64_t> number = parse_id(stem);
    if (image && number && used.insert(*number).second) image->id = std::to_string(*number);
  }
  int64_t next = 1;
  for (const auto& [stem, image] : stems) {
    if (!image || !image->id.empty()) continue;
    while (used.contains(next)) ++next;
    image->id = std::to_string(next++);
  }
}

void DetectionIndex::warn_of_unlisted() const {
  std::vector<std::string> paths;
  paths.reserve(images_.size());
  for (const ImagePointer& image : images_) paths.push_back(image->path);
  common::warn_of_unlisted(paths);
}

/// Unasked, labels count as outlines if most have one, and not all of those are mere boxes.
bool DetectionIndex::has_outlines() const {
  int64_t objects = 0;
  int64_t outlined = 0;
  bool has_shapes = false;
  for (const ImagePointer& image : images_) {
    for (size_t i = 0; i < image->outlines.size(); ++i) {
      if (image->objects[i].crowd) continue;
      ++objects;
      if (image->outlines[i].empty()) continue;
      ++outlined;
      has_shapes = has_shapes || !image->outlines[i].is_box();
    }
  }
  return masks_wanted_ == "required" ? outlined > 0 || objects == 0
                                     : has_shapes && 2 * outlined >= objects;
}

void DetectionIndex::describe(const tk::Setup& setup) {
  gives_masks_ = has_outlines();
  setup.describe.set("classes", classes_);
  setup.describe.set("channels", 3);
  for (const auto& [split, images] : splits_) {
    size_t objects = 0;
    std::vector<int64_t> counts(classes_.size());
    for (const ImagePointer& image : images) {
      setup.describe["splits"][split]["files"].append().assign(image->path.string());
      objects += image->objects.size();
      for (const Object& object : image->objects) ++counts[object.label];
    }
    setup.describe["class_counts"].set(split, counts);
    setup.describe["splits"][split].set("samples", images.size());
    setup.describe["splits"][split].set("objects", objects);
  }
}

std::string DetectionIndex::name(const std::string& split, int64_t index) const {
  return splits_.at(split).at(index)->path.lexically_proximate(root_).string();
}

void DetectionIndex::get(const std::string& split, int64_t index, tk::Record& sample) const {
  const IndexedImage& image = *splits_.at(split).at(index);
  read_sample_image(sample, image.path);
  const tk::Size size = image_size(sample);
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  if (image.width > 0 && image.height > 0 && (image.width != width || image.height != height)) {
    const bool turned = image.width == height && image.height == width;
    throw tk::BadInput(image.path.string(), ": the image is ", width, "x", height,
                       ", but its annotations are for ", image.width, "x", image.height,
                       turned ? ", as if they were made without its EXIF rotation" : "");
  }
  std::vector<Object> objects;
  std::vector<tk::ObjectMask> masks;
  const Place place = [&] { return image.path.string(); };
  for (size_t i = 0; i < image.objects.size(); ++i) {
    Object object = image.objects[i];
    tk::Box& box = object.box;
    if (image.in_shares) box = {box.x0 * width, box.y0 * height, box.x1 * width, box.y1 * height};
    const double box_area = box.area();
    if (!fit(box, width, height, false, place)) continue;
    tk::ObjectMask& mask = masks.emplace_back();
    if (gives_masks_)
      report_fault(place, [&] { mask = mask_of(image.outlines[i], box, size, image.in_shares); });
    if (object.area <= 0) object.area = mask.empty() ? box_area : static_cast<double>(mask.area());
    objects.push_back(object);
  }
  write_truth(sample, objects);
  if (gives_masks_) write_masks(sample, masks);
  sample.set_text("image_id", image.id);
}

}  // namespace common
