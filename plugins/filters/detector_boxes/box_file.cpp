#include "box_file.hpp"

#include <set>

#include "common/boxes/coco_file.hpp"
#include "common/files/names.hpp"

namespace {

using Names = std::vector<std::string>;

std::string plain_id(const std::string& id) {
  const auto number = common::parse_id(id.ends_with(".0") ? id.substr(0, id.size() - 2) : id);
  return number ? std::to_string(*number) : id;
}

/// With forward slashes, and without "./".
std::string plain_name(const std::string& name) {
  return common::portable_path(common::composed(name)).lexically_normal();
}

/// "/a/b", "a/b" and "b" for "/a/b".
Names ends_of(const std::string& name) {
  Names ends{plain_name(name)};
  for (size_t slash = 0; (slash = ends.back().find('/')) != std::string::npos;)
    ends.push_back(ends.back().substr(slash + 1));
  return ends;
}

/// A split's sources, by what a file of boxes may call them.
struct SourceNames {
  std::map<std::string, std::string> ids;  ///< By whole name.
  std::map<std::string, std::set<std::string>> by_end;

  explicit SourceNames(const tk::Node& sources) {
    for (size_t i = 0; i < sources.size(); ++i) {
      const auto text = [&](const char* key) {
        return sources.at(i)[key] ? sources.at(i)[key].as<std::string>() : "";
      };
      const std::string name = plain_name(text("name"));
      ids[name] = plain_id(text("image_id").empty() ? text("stem") : text("image_id"));
      for (const char* key : {"name", "path"}) {
        for (const std::string& end : ends_of(text(key))) by_end[end].insert(name);
      }
    }
  }

  /// Empty unless the name ends with a source's, or the reverse.
  std::string find(const std::string& name, const std::string& file) const {
    if (const auto longer = by_end.find(name); longer != by_end.end() && !ids.contains(name)) {
      const Names names(longer->second.begin(), longer->second.end());
      if (names.size() == 1) return names.front();
      throw tk::BadInput(file, ": '", name, "' could be any of ", common::some_of(names),
                         "; find the boxes from the folder that holds them all.");
    }
    for (const std::string& end : ends_of(name)) {
      if (ids.contains(end)) return end;
    }
    return "";
  }
};

}  // namespace

std::string image_id_of(const tk::Record& source) {
  const std::string id = source.text("image_id");
  return plain_id(id.empty() ? source.text("stem") : id);
}

std::string plain_class(const std::string& name) {
  return common::lowercase(common::composed(std::string(common::trim(name))));
}

BoxFile::BoxFile(std::string path, const std::string& wanted) : path_(std::move(path)) {
  const common::CocoFile file = common::read_coco_file(path_);
  const char* const form =
      ": it must be a JSON list of image_id, bbox (x, y, width, height) and score.";
  if (!file.is_results) throw tk::BadInput(path_, form);
  std::set<std::string> categories;
  for (const auto& item : file.annotations) categories.insert(plain_id(item.category_id));
  for (size_t i = 0; i < file.annotations.size(); ++i) {
    const common::CocoFile::Annotation& item = file.annotations[i];
    const auto& [image, category] = file.result_names[i];
    // Without names, several categories are taken to be numbered with the person as 1.
    if (category.empty() ? categories.size() > 1 && plain_id(item.category_id) != "1"
                         : plain_class(category) != plain_class(wanted))
      continue;
    if (!item.bbox || (image.empty() && item.image_id.empty())) throw tk::BadInput(path_, form);
    Boxes& boxes = image.empty() ? by_id_[plain_id(item.image_id)] : by_name_[plain_name(image)];
    boxes.push_back({.box = common::box_of(*item.bbox), .score = item.score.value_or(1)});
  }
}

Names BoxFile::assign_to(const tk::Node& sources) {
  const SourceNames names(sources);
  std::map<std::string, Boxes> assigned;
  for (const auto& [name, id] : names.ids) assigned.insert(by_id_.extract(id));
  for (const auto& [id, boxes] : by_id_)
    std::ranges::copy(boxes, std::back_inserter(by_name_[plain_name(id)]));
  std::map<std::string, std::string> claims;
  Names strangers;
  for (const auto& [name, boxes] : std::exchange(by_name_, {})) {
    const std::string source = names.find(name, path_);
    if (source.empty()) {
      strangers.push_back(name);
    } else if (const auto [claim, is_new] = claims.emplace(source, name); is_new) {
      std::ranges::copy(boxes, std::back_inserter(assigned[names.ids.at(source)]));
    } else {
      throw tk::BadInput(path_, ": both '", claim->second, "' and '", name, "' could be ", source,
                         "; keep only the boxes of this split.");
    }
  }
  by_id_ = std::move(assigned);
  return strangers;
}

const BoxFile::Boxes* BoxFile::find(const tk::Record& source) const {
  // The file may start from a folder further up. A shorter name would be another input's.
  const std::string name = plain_name(source.text("name"));
  Names names = ends_of(common::fs::absolute(common::fs::path(".") / source.text("path")));
  std::erase_if(names, [&](const std::string& end) { return end.size() <= name.size(); });
  names.insert(names.begin(), name);
  for (const std::string& one : names) {
    if (by_name_.contains(one)) return &by_name_.at(one);
  }
  for (const std::string& id : {image_id_of(source), source.text("name")}) {
    if (by_id_.contains(id)) return &by_id_.at(id);
  }
  return nullptr;
}
