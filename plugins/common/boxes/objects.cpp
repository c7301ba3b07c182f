#include "common/boxes/objects.hpp"

#include <boost/algorithm/string/join.hpp>

namespace common {
namespace {

template <class Stored, class Member>
void read_column(const tk::Record& record, const char* name, Member Object::* member,
                 std::vector<Object>& objects) {
  const auto values = record[name].values<Stored>();
  if (values.size() != objects.size()) {
    throw tk::Error(TK_FAILED, tk::concat("the field '", name, "' has ", values.size(),
                                          " values for ", objects.size(), " boxes"));
  }
  for (size_t i = 0; i < objects.size(); ++i) objects[i].*member = values[i];
}

template <class Stored, class Member>
void write_column(tk::Record& record, const char* name, Member Object::* member,
                  const std::vector<Object>& objects) {
  const auto values = tk::Tensor::create<Stored>({std::ssize(objects)});
  for (size_t i = 0; i < objects.size(); ++i) values[i] = static_cast<Stored>(objects[i].*member);
  record.set(name, values.tensor(), TK_ROLE_PER_OBJECT, TK_BATCH_RAGGED);
}

void write_boxes_and_labels(tk::Record& record, const std::vector<Object>& objects) {
  std::vector<tk::Box> boxes;
  boxes.reserve(objects.size());
  for (const Object& object : objects) boxes.push_back(object.box);
  record.set("boxes", to_tensor(boxes), TK_ROLE_BOXES, TK_BATCH_RAGGED);
  write_column<int64_t>(record, "labels", &Object::label, objects);
}

}  // namespace

std::vector<Object> read_objects(const tk::Record& record) {
  if (!record.has("boxes"))
    throw tk::BadInput("it needs boxes, and the data has none; for masks, use pranet or unet_pipe");
  std::vector<Object> objects;
  for (const tk::Box& box : to_boxes(record["boxes"]))
    objects.push_back({.box = box, .area = box.area()});
  read_column<int64_t>(record, "labels", &Object::label, objects);
  if (record.has("scores")) read_column<float>(record, "scores", &Object::score, objects);
  if (record.has("areas")) read_column<double>(record, "areas", &Object::area, objects);
  if (record.has("crowd")) read_column<bool>(record, "crowd", &Object::crowd, objects);
  if (record.has("difficult")) read_column<bool>(record, "difficult", &Object::difficult, objects);
  return objects;
}

void write_truth(tk::Record& record, const std::vector<Object>& objects) {
  write_boxes_and_labels(record, objects);
  write_column<double>(record, "areas", &Object::area, objects);
  write_column<bool>(record, "crowd", &Object::crowd, objects);
  write_column<bool>(record, "difficult", &Object::difficult, objects);
}

void write_detections(tk::Record& record, const std::vector<Object>& objects) {
  write_boxes_and_labels(record, objects);
  write_column<float>(record, "scores", &Object::score, objects);
}

tk::Box visible_area(const tk::Record& sample) {
  tk::Size size = tk::image_size(sample);
  if (sample.has("unpadded_size")) {
    const auto sides = sample["unpadded_size"].values<int64_t>();
    size = {sides[0], sides[1]};
  }
  return whole_image(size);
}

std::vector<std::string> class_names(const tk::Node& description) {
  std::vector<std::string> names = description["classes"].list<std::string>();
  if (names.empty())
    throw tk::BadInput("the data has no classes; check that it has labelled boxes");
  return names;
}

std::vector<bool> wanted_classes(const tk::Setup& setup) {
  const std::vector<std::string> names = class_names(setup.description);
  const std::vector<std::string> chosen = setup.options["classes"].list<std::string>();
  std::vector<bool> wanted(names.size(), chosen.empty());
  for (const std::string& name : chosen) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      throw tk::BadInput("the network has no class '", name,
                         "'; it has: ", boost::join(names, ", "));
    wanted[found - names.begin()] = true;
  }
  return wanted;
}

void require_labels_below(const std::vector<Object>& objects, size_t classes) {
  for (const Object& object : objects) {
    if (object.label < 0 || object.label >= static_cast<int64_t>(classes)) {
      throw tk::BadInput("a box has the label ", object.label, ", but there are ", classes,
                         " classes, numbered from 0");
    }
  }
}

}  // namespace common
