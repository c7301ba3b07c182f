#include "host/data/whole_images.hpp"

#include <set>

#include "host/data/name_ties.hpp"

namespace toolkit {

std::optional<Subset> whole_images_of(const Dataset& dataset, const Subset& subset) {
  std::set<std::string> files;
  for (const std::string& name : subset.names) files.insert(source_name(name));
  if (subset.size() == 0 || files.contains(subset.names.front())) return subset;
  for (const std::string& split : dataset.splits()) {
    Subset images{split};
    for (int64_t index = 0; index < dataset.size(split); ++index) {
      std::string name = dataset.name(split, index);
      if (!files.contains(name)) continue;
      images.indices.push_back(index);
      images.names.push_back(std::move(name));
    }
    if (images.names.size() == files.size()) return images;
  }
  return std::nullopt;
}

}  // namespace toolkit
