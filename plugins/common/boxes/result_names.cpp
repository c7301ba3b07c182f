#include "common/boxes/result_names.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_map>

#include "common/files/locate.hpp"
#include "common/files/names.hpp"
#include "toolkit/sdk/error.hpp"

namespace common {
namespace {

using Image = CocoFile::Image;
using Images = std::vector<const Image*>;

/// Drops the items that fail the test, unless all do.
template <class Item, class Test>
void prefer(std::vector<Item>& items, const Test& test) {
  if (std::ranges::any_of(items, test)) std::erase_if(items, std::not_fn(test));
}

std::vector<fs::path> folded_tails(const std::string& name) {
  return tails_of(portable_path(folded(name)));
}

/// The truth's images, by the ends of their paths: two files seldom start them from one folder.
class ImagesByName {
 public:
  explicit ImagesByName(const CocoFile& truth) {
    for (const Image& image : truth.images) {
      ids_.insert(image.id);
      for (fs::path& tail : folded_tails(image.file_name)) {
        by_tail_[tail].push_back(&image);
        by_stem_[tail.replace_extension()].push_back(&image);
      }
    }
  }

  /// The truth's id for a result's image.
  std::string id_of(const std::string& id, const std::string& name) {
    if (by_tail_.empty()) return id;
    if (name.empty()) {
      // Some programs write the file's name or stem as the id.
      const Images found = ids_.contains(id) || parse_id(id) ? Images() : find(id, id);
      return found.empty() ? id : claim(found, id);
    }
    const Images found = find(id, name);
    if (!found.empty()) return claim(found, name);
    throw tk::BadInput("the truth has no image called '", name,
                       "'; score the split that was predicted");
  }

 private:
  using Index = std::unordered_map<std::string, Images>;

  /// Those that share the longest end with the name.
  static Images closest(const Index& index, const std::vector<fs::path>& tails) {
    for (const fs::path& tail : tails) {
      const auto entry = index.find(tail);
      if (entry == index.end()) continue;
      Images found = entry->second;
      prefer(found, [&](const Image* image) {
        return folded_tails(image->file_name).front().parent_path() == tail.parent_path();
      });
      return found;
    }
    return {};
  }

  Images find(const std::string& id, const std::string& name) const {
    std::vector<fs::path> tails = folded_tails(name);
    Images found = closest(by_tail_, tails);
    if (found.empty()) found = closest(by_stem_, tails);
    if (found.empty() && is_image_file(name)) {
      for (fs::path& tail : tails) tail.replace_extension();
      found = closest(by_stem_, tails);
    }
    prefer(found, [&](const Image* image) {
      return portable_path(image->file_name).filename() == portable_path(name).filename();
    });
    // Only an id can tell apart the images of one and the same name.
    const auto is_twin = [&](const Image* image) {
      return image->file_name == found[0]->file_name;
    };
    if (std::ranges::all_of(found, is_twin))
      prefer(found, [&](const Image* image) { return image->id == id; });
    return found;
  }

  std::string claim(const Images& found, const std::string& name) {
    const Image& image = *found[0];
    if (found.size() > 1) {
      throw tk::BadInput("'", name, "' could be the truth's ", image.file_name, " or ",
                         found[1]->file_name, "; predict from the folder that holds them both");
    }
    const std::string path = portable_path(name).lexically_normal();
    const std::string& first = claims_.try_emplace(image.id, path).first->second;
    if (first == path) return image.id;
    throw tk::BadInput("both '", first, "' and '", path, "' could be the truth's ", image.file_name,
                       "; score the split that was predicted");
  }

  std::set<std::string> ids_;
  Index by_tail_;
  Index by_stem_;
  std::unordered_map<std::string, std::string> claims_;  ///< By the truth's id.
};

class CategoriesByName {
 public:
  explicit CategoriesByName(const CocoFile& truth) : categories_(truth.categories) {
    for (const CocoFile::Annotation& item : truth.annotations) used_.insert(item.category_id);
  }

  std::string id_of(const std::string& id, const std::string& name) {
    if (name.empty()) return id;
    std::vector<const CocoFile::Category*> found;
    const CocoFile::Category* numbered = nullptr;
    for (const CocoFile::Category& category : categories_) {
      if (folded(category.name) == folded(name)) found.push_back(&category);
      if (category.id == id) numbered = &category;
    }
    // A category without a name is called by its id.
    if (found.empty() && numbered != nullptr && numbered->name == id) return id;
    if (found.empty()) {
      if (numbered != nullptr && dispute_.empty())
        dispute_ = tk::concat(id, " is '", name, "' here and '", numbered->name, "' there");
      return "'" + name + "'";
    }
    matched_ = true;
    prefer(found, [&](const auto* category) { return category->name == name; });
    prefer(found, [&](const auto* category) { return used_.contains(category->id); });
    prefer(found, [&](const auto* category) { return category->id == id; });
    return found[0]->id;
  }

  void require_agreement(const std::string& path) const {
    if (matched_ || dispute_.empty()) return;
    throw tk::BadInput(path, ": none of its classes has a name of the truth's, so ids and names ",
                       "disagree: ", dispute_, "; give the classes the same names in both files");
  }

 private:
  const std::vector<CocoFile::Category>& categories_;
  std::set<std::string> used_;
  std::string dispute_;
  bool matched_ = false;
};

/// From each result itself, or from the lists of an annotation file.
std::deque<CocoFile::Names> names_in(const CocoFile& file) {
  if (file.is_results) return file.result_names;
  std::unordered_map<std::string, std::string> images;
  std::unordered_map<std::string, std::string> categories;
  for (const Image& image : file.images) images[image.id] = image.file_name;
  for (const CocoFile::Category& category : file.categories) {
    if (category.name != category.id) categories[category.id] = category.name;
  }
  std::deque<CocoFile::Names> names;
  for (const CocoFile::Annotation& item : file.annotations)
    names.push_back({images[item.image_id], categories[item.category_id]});
  return names;
}

/// The truth's ids, by a result's id and name, so that each pair is looked up once.
using KnownIds = std::map<std::pair<std::string, std::string>, std::string>;

template <class Finder>
void renumber(std::string& id, const std::string& name, Finder& finder, KnownIds& known) {
  const auto [entry, is_new] = known.try_emplace({id, name});
  if (is_new) entry->second = finder.id_of(id, name);
  id = entry->second;
}

}  // namespace

void renumber_by_names(CocoFile& results, const std::string& path, const CocoFile& truth) {
  ImagesByName images(truth);
  CategoriesByName categories(truth);
  KnownIds image_ids;
  KnownIds category_ids;
  const std::deque<CocoFile::Names> names = names_in(results);
  for (size_t i = 0; i < names.size(); ++i) {
    try {
      renumber(results.annotations[i].image_id, names[i].image, images, image_ids);
    } catch (const tk::BadInput& error) {
      throw tk::BadInput(annotation_place(path, results, i), ": ", error.what());
    }
    renumber(results.annotations[i].category_id, names[i].category, categories, category_ids);
  }
  categories.require_agreement(path);
}

}  // namespace common
