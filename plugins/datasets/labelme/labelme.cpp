#include "common/boxes/detection_index.hpp"
#include "common/files/locate.hpp"
#include "common/files/names.hpp"
#include "common/files/pairs.hpp"
#include "shapes.hpp"

namespace labelme {
namespace {

constexpr int kMostDepth = 4;
/// In each folder, to recognise the format.
constexpr size_t kFilesTried = 3;

/// Calls `visit(folder, split)` for the folders at and below one, until it returns true.
template <class Visit>
bool any_folder(const fs::path& folder, const std::string& split, int depth, const Visit& visit) {
  tk::throw_if_cancelled();
  if (visit(folder, split)) return true;
  if (depth == kMostDepth) return false;
  const std::map<std::string, fs::path> splits = common::split_folders(folder);
  return std::ranges::any_of(common::folders_in(folder), [&](const fs::path& child) {
    const auto named = std::ranges::find(splits, child, [](const auto& one) { return one.second; });
    return any_folder(child, named != splits.end() ? named->first : split, depth + 1, visit);
  });
}

bool has_documents(const fs::path& folder, const std::string& /*split*/) {
  std::vector<fs::path> files = common::files_in(folder, ".json");
  files.resize(std::min(files.size(), kFilesTried));
  return std::ranges::any_of(files, [](const fs::path& file) {
    try {
      const std::string text = common::read_text(file);
      return text.find("\"shapes\"") != std::string::npos &&
             text.find("\"imagePath\"") != std::string::npos;
    } catch (const tk::BadInput&) {
      return false;
    }
  });
}

class Labelme : public common::DetectionIndex {
 public:
  static bool recognize(const std::string& path) {
    return fs::is_directory(path) && any_folder(path, "", 0, has_documents);
  }

  explicit Labelme(const tk::Setup& setup) : DetectionIndex(setup, setup.path), root_(setup.path) {
    if (!fs::is_directory(root_))
      throw tk::BadInput(setup.path, ": name the folder that holds labelme's files");
    any_folder(root_, "train", 0, [&](const fs::path& folder, const std::string& split) {
      for (const fs::path& file : common::files_in(folder, ".json")) {
        if (!common::report_fault([&] { return file.string(); }, [&] { add_file(file, split); }))
          add_to_split("train", nullptr);
      }
      return false;
    });
    if (splits().empty()) throw tk::BadInput(setup.path, ": it has no JSON file with 'shapes'");
    sort_classes(std::less<>());
    warn_of_unlisted();
    assign_ids(stems_);
    describe(setup);
  }

 private:
  void add_file(const fs::path& file, const std::string& split) {
    std::optional<Document> document = read_document(file);
    if (!document) return;
    const fs::path path = image_of(file, document->image_path, split);
    if (const fs::path& owner = owners_.try_emplace(fs::weakly_canonical(path), file).first->second;
        owner != file)
      throw tk::BadInput("it is for ", path.string(), ", and so is ", owner.string());
    const ImagePointer image =
        make_image({path, "", document->width, document->height}, [&] { return file.string(); });
    add_to_split(split, image);
    if (!image) return;
    stems_.emplace_back(path.stem(), image);
    for (Shape& shape : document->shapes) {
      tk::Box box = shape.outline.bounds();
      // A circle that is drawn around an object at the edge passes it, and so may any shape.
      const tk::Box inside = intersection(box, {0, 0, document->width, document->height});
      if (!inside.empty()) box = inside;
      add_object(
          *image, shape.label, {.box = box}, [&] { return place_of_shape(file, shape.index); },
          std::move(shape.outline));
    }
  }

  /// An image of the file's own name comes first, since "imagePath" stays as it was when both are
  /// renamed.
  fs::path image_of(const fs::path& file, const std::string& stated, const std::string& split) {
    const fs::path folder = file.parent_path();
    const fs::path named = common::portable_path(stated);
    fs::path as_stated = (folder / named).lexically_normal();
    if (std::error_code absent;
        named.stem() == file.stem() && fs::is_regular_file(as_stated, absent))
      return as_stated;
    std::vector<fs::path> folders{folder};
    for (const fs::path& near : {folder / "..", root_ / split, root_}) {
      if (const auto images = common::child_folder(near, "image"))
        folders.insert(folders.end(),
                       {(*images / split).lexically_normal(), images->lexically_normal()});
    }
    folders.push_back(root_);
    for (const fs::path& near : folders) {
      const auto [listing, is_new] = listings_.try_emplace(near);
      if (is_new && fs::is_directory(near)) {
        for (const fs::path& image : common::files_in(near, "")) {
          if (common::is_image_file(image))
            listing->second.emplace(common::folded(image.stem()), image);
        }
      }
      if (const auto own = listing->second.find(common::folded(file.stem()));
          own != listing->second.end())
        return own->second;
    }
    if (std::error_code absent; fs::is_regular_file(as_stated, absent)) return as_stated;
    return search_.find(folders, named).value_or(as_stated);
  }

  fs::path root_;
  Stems stems_;
  std::map<fs::path, common::ByStem> listings_;
  std::map<fs::path, fs::path> owners_;  ///< Each image's file of shapes.
  common::LooseSearch search_;
};

}  // namespace
}  // namespace labelme

TK_PLUGIN(tk::dataset<labelme::Labelme>("labelme"))
