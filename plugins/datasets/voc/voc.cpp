#include <pugixml.hpp>

#include "common/boxes/detection_index.hpp"
#include "common/boxes/rotated_box.hpp"
#include "common/files/locate.hpp"

namespace {

namespace fs = common::fs;

/// Annotations and their images, which may share a folder.
struct Folder {
  fs::path annotations;
  fs::path images;
};

std::optional<Folder> as_folder(const fs::path& path) {
  const auto first_of = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (fs::is_directory(path / name)) return path / name;
    }
    return path;
  };
  Folder folder{first_of({"Annotations", "annotations"}),
                first_of({"JPEGImages", "Images", "images"})};
  if (common::files_in(folder.annotations, ".xml").empty()) return std::nullopt;
  return folder;
}

/// The sub-folders that are named like splits.
std::map<std::string, Folder> split_folders(const fs::path& root) {
  std::map<std::string, Folder> folders;
  for (const auto& [split, path] : common::split_folders(root)) {
    if (const std::optional<Folder> folder = as_folder(path)) folders[split] = *folder;
  }
  return folders;
}

/// Beside its splits, ImageSets/Main has a list for each class, whose lines end in 1, 0 or -1.
bool is_class_list(const fs::path& path, const std::vector<std::string>& lines) {
  return path.stem().string().find('_') != std::string::npos &&
         std::ranges::all_of(lines, [](const std::string& line) {
           return line.empty() || line.ends_with(" 1") || line.ends_with(" 0") ||
                  line.ends_with(" -1");
         });
}

/// The image named like the annotation file, which outlives renaming; else the one that it names.
fs::path find_image(const Folder& folder, const fs::path& xml, const std::string& file_name) {
  const fs::path images =
      (folder.images / xml.lexically_relative(folder.annotations)).parent_path();
  fs::path named = images / common::portable_path(file_name).filename();
  std::error_code absent;
  const bool names_one = common::is_image_file(named) && fs::is_regular_file(named, absent);
  if (names_one && named.stem() == xml.stem()) return named;
  for (const char* suffix : {".jpg", ".jpeg", ".png", ".JPG", ".JPEG", ".PNG", ".bmp", ".BMP",
                             ".tif", ".TIF", ".tiff", ".TIFF", ".webp", ".jfif", ".ppm", ".pgm"}) {
    fs::path twin = images / (xml.stem().string() + suffix);
    if (!fs::exists(twin, absent)) continue;
    if (names_one) {
      tk::report_problem(
          TK_WARNING, xml.string(),
          tk::concat("it names ", file_name, ", but is used for ", twin.filename().string()));
    }
    return twin;
  }
  return file_name.empty() ? images / (xml.stem().string() + ".jpg") : named;
}

/// The annotation file of a line in ImageSets, which is a stem, or else an image's name or path.
fs::path listed_file(const Folder& folder, const std::string& line, common::LooseSearch& search) {
  const fs::path name = common::portable_path(line);
  for (const fs::path& stem : {name, common::is_image_file(name) ? name.stem() : name}) {
    for (const char* suffix : {".xml", ".XML"}) {
      fs::path xml = folder.annotations / (stem.string() + suffix);
      if (std::error_code absent; fs::exists(xml, absent)) return xml;
    }
  }
  return search.in_any_case(folder.annotations, name.string() + ".xml")
      .value_or(folder.annotations / (line + ".xml"));
}

double number_in(const pugi::xml_node& parent, const char* name) {
  const char* text = parent.child_value(name);
  if (const std::optional<double> value = common::parse_number(text)) return *value;
  throw tk::BadInput("<", name, "> must be a number, not '", text, "'");
}

/// VOC counts pixels from 1. Tools that count from 0 must not end up outside the image.
double start_of_pixel(double number) {
  return number >= 0 ? std::max(number - 1, 0.0) : number - 1;
}

/// In degrees, as CVAT writes it.
double rotation_of(const pugi::xml_node& object) {
  for (const pugi::xml_node attribute : object.child("attributes").children("attribute")) {
    if (std::string_view(attribute.child_value("name")) == "rotation")
      return common::parse_number(attribute.child_value("value")).value_or(0);
  }
  return 0;
}

class Voc : public common::DetectionIndex {
 public:
  static bool recognize(const std::string& path) {
    return as_folder(path) || !split_folders(path).empty();
  }

  explicit Voc(const tk::Setup& setup)
      : DetectionIndex(setup, setup.path), last_pixel_(setup.options["last_pixel"].as<bool>()) {
    const fs::path root = setup.path;
    std::map<std::string, Folder> folders = split_folders(root);
    if (const std::optional<Folder> whole = as_folder(root);
        whole && (folders.empty() || whole->annotations != root)) {
      folders.clear();
      if (add_image_sets(root / "ImageSets" / "Main", *whole)) {
        warn_of_unused(*whole, "are in no list in ImageSets/Main, and are not used");
      } else {
        folders["train"] = *whole;
      }
    } else if (folders.empty()) {
      throw tk::BadInput(setup.path,
                         ": it has no XML files, in itself, in Annotations/ or in train/");
    }
    for (const auto& [split, folder] : folders) {
      for (const fs::path& xml : common::files_in(folder.annotations, ".xml"))
        add_to_split(split, image_of(folder, xml));
    }
    for (const auto& [split, folder] : folders)
      warn_of_unused(folder,
                     "have no XML file and are not used; one without objects makes a negative");
    sort_classes(std::less());
    Stems stems;
    for (const auto& [xml, image] : by_file_) stems.emplace_back(xml.stem(), image);
    assign_ids(stems);
    describe(setup);
  }

 private:
  bool add_image_sets(const fs::path& lists, const Folder& folder) {
    common::LooseSearch search;
    for (const fs::path& list : common::files_in(lists, ".txt")) {
      const std::vector<std::string> lines = common::read_lines(list);
      if (is_class_list(list, lines)) continue;
      const std::string split = common::standard_split_name(list.stem().string());
      add_to_split(split, nullptr);
      std::set<std::string> seen;
      for (size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].empty()) continue;
        const fs::path xml = listed_file(folder, lines[i], search);
        const std::string place = tk::concat(list.string(), ":", i + 1);
        if (!seen.insert(xml).second) {
          tk::report_problem(TK_WARNING, place,
                             "'" + lines[i] + "' is listed again, and is used once");
        } else if (std::error_code absent; !fs::exists(xml, absent)) {
          tk::report_problem(TK_ERROR, place, xml.string() + " does not exist");
        } else {
          add_to_split(split, image_of(folder, xml));
        }
      }
    }
    return !splits().empty();
  }

  void warn_of_unused(const Folder& folder, const char* reason) const {
    std::set<std::string> used;
    for (const auto& [xml, image] : by_file_) used.insert(image ? image->path : fs::path());
    std::vector<fs::path> left = common::files_in(folder.images, "");
    std::erase_if(left, [&](const fs::path& file) {
      return !common::is_image_file(file) || used.contains(file) ||
             by_file_.contains(folder.annotations / (file.stem().string() + ".xml"));
    });
    if (left.empty()) return;
    tk::report_problem(
        TK_WARNING, folder.images.string(),
        tk::concat(left.size(), " images, such as ", left[0].filename().string(), ", ", reason));
  }

  /// Splits overlap, so each file is read once.
  ImagePointer image_of(const Folder& folder, const fs::path& xml) {
    const auto [entry, is_new] = by_file_.try_emplace(xml);
    ImagePointer& image = entry->second;
    if (is_new)
      common::report_fault([&] { return xml.string(); }, [&] { image = read_image(folder, xml); });
    return image;
  }

  ImagePointer read_image(const Folder& folder, const fs::path& xml) {
    const std::string text = common::read_text(xml);
    pugi::xml_document document;
    const auto parsed =
        document.load_buffer(text.data(), text.size(),
                             pugi::parse_default | pugi::parse_trim_pcdata, pugi::encoding_utf8);
    const pugi::xml_node root = document.child("annotation");
    if (!parsed || !root) {
      tk::report_problem(
          TK_ERROR, common::place_in(xml, text, parsed.offset),
          parsed ? "it has no <annotation>" : tk::concat("not valid XML: ", parsed.description()));
      return nullptr;
    }
    const auto size = [&](const char* name) {
      return common::parse_number(root.child("size").child_value(name)).value_or(0);
    };
    ImagePointer image = make_image(
        {find_image(folder, xml, root.child_value("filename")), "", size("width"), size("height")},
        [&] { return xml.string(); });
    if (!image) return nullptr;
    for (const pugi::xml_node object : root.children("object")) {
      read_object(object, *image,
                  [&] { return common::place_in(xml, text, object.offset_debug()); });
    }
    return image;
  }

  void read_object(const pugi::xml_node& object, common::IndexedImage& image, const Place& place) {
    common::report_fault(place, [&] {
      const std::string name = object.child_value("name");
      if (name.empty()) throw tk::BadInput("the object has no <name>");
      add_object(
          image, name,
          {.box = box_of(object, image), .difficult = object.child("difficult").text().as_bool()},
          place);
    });
  }

  tk::Box box_of(const pugi::xml_node& object, const common::IndexedImage& image) const {
    const pugi::xml_node corners = object.child("bndbox");
    // roLabelImg's, whose angle is in radians.
    if (const pugi::xml_node turned = object.child("robndbox"); !corners && !turned.empty()) {
      const std::array at{number_in(turned, "cx"), number_in(turned, "cy"), number_in(turned, "w"),
                          number_in(turned, "h"), number_in(turned, "angle")};
      return common::rotated_hull(tk::Box::centered(at[0], at[1], at[2], at[3]),
                                  at[4] * 180 / std::numbers::pi, image.width, image.height);
    }
    const auto end = [&](const char* name) {
      const double number = number_in(corners, name);
      return last_pixel_ ? number : start_of_pixel(number);
    };
    const tk::Box box{start_of_pixel(number_in(corners, "xmin")),
                      start_of_pixel(number_in(corners, "ymin")), end("xmax"), end("ymax")};
    return common::rotated_hull(box, rotation_of(object), image.width, image.height);
  }

  bool last_pixel_;
  std::map<fs::path, ImagePointer> by_file_;
};

}  // namespace

TK_PLUGIN(tk::dataset<Voc>("voc"))
