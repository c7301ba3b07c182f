#include "text_labels.hpp"

#include <iomanip>

#include <boost/algorithm/string/join.hpp>
#include <pugixml.hpp>

#include "polygon.hpp"

namespace object_files {

void YoloWriter::write(const tk::Record& source, const tk::Record& prediction) const {
  std::ostringstream text;
  text << std::fixed << std::setprecision(6);
  for (const auto& [object, mask, track] : found_in(source, prediction)) {
    if (prediction.has("masks") && mask.empty()) continue;
    const tk::Size size = tk::image_size(source);
    const tk::Box& box = object.box;
    text << object.label;
    for (const cv::Point2d& pair : mask.empty()
                                       ? std::vector<cv::Point2d>{{box.center_x(), box.center_y()},
                                                                  {box.width(), box.height()}}
                                       : polygon_of(mask)) {
      text << ' ' << pair.x / static_cast<double>(size.width) << ' '
           << pair.y / static_cast<double>(size.height);
    }
    text << '\n';
  }
  common::write_file(folder() / "labels" / (source.text("stem") + ".txt"), text.str());
}

void YoloWriter::finish() const {
  common::write_file(folder() / "classes.txt", boost::join(names(), "\n") + "\n");
}

void VocWriter::write(const tk::Record& source, const tk::Record& prediction) const {
  const std::vector<Found> objects = found_in(source, prediction);
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("annotation");
  const auto add = [](pugi::xml_node parent, const char* name, const auto& value) {
    parent.append_child(name).text().set(tk::concat(value).c_str());
  };
  add(root, "filename", fs::path(source.text("name")).filename().string());
  const pugi::xml_node size = root.append_child("size");
  add(size, "width", tk::image_size(source).width);
  add(size, "height", tk::image_size(source).height);
  add(size, "depth", source["image"].size(0));
  for (const Found& found : objects) {
    pugi::xml_node node = root.append_child("object");
    add(node, "name", names()[found.object.label]);
    add(node, "difficult", 0);
    // Pixels count from 1, and the last is part of the box.
    const tk::Box& box = found.object.box;
    const cv::Rect touched = pixels_of(box);
    const int left = std::min(cvRound(box.x0), touched.br().x - 1);
    const int top = std::min(cvRound(box.y0), touched.br().y - 1);
    const pugi::xml_node corners = node.append_child("bndbox");
    add(corners, "xmin", left + 1);
    add(corners, "ymin", top + 1);
    add(corners, "xmax", std::max(cvRound(box.x1), left + 1));
    add(corners, "ymax", std::max(cvRound(box.y1), top + 1));
  }
  std::ostringstream text;
  document.save(text);
  common::write_file(folder() / "Annotations" / (source.text("stem") + ".xml"), text.str());
}

}  // namespace object_files
