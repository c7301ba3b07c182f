#include <cstring>

#include "common/boxes/objects.hpp"
#include "common/files/names.hpp"
#include "common/images/image_files.hpp"
#include "common/tracks/mot_text.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;

class MotDataset {
 public:
  static bool recognize(const std::string& path) {
    return !common::find_mot_sequences(path).empty();
  }

  explicit MotDataset(const tk::Setup& setup)
      : root_(common::data_path(setup.path)),
        classes_(setup.description["classes"].list<std::string>()),
        classes_fixed_(!classes_.empty()) {
    for (const fs::path& sequence : common::find_mot_sequences(root_)) {
      const std::string first = common::standard_split_name(*sequence.begin());
      add_sequence((root_ / sequence).lexically_normal(),
                   first == "val" || first == "test" ? first : "train");
    }
    if (splits_.empty())
      throw tk::BadInput(setup.path, ": no folder in it has both gt/gt.txt and frames in img1/");
    setup.describe.set("classes", classes_);
    setup.describe.set("channels", 3);
    for (const auto& [split, frames] : splits_) {
      setup.describe["splits"][split].set("samples", frames.size());
      for (const Frame& frame : frames)
        setup.describe["splits"][split]["groups"].append().assign(
            frame.path.parent_path().string());
    }
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const Frame& frame = splits_.at(split).at(index);
    common::read_sample_image(sample, frame.path);
    const tk::Size size = tk::image_size(sample);
    std::vector<common::Object> objects;
    std::vector<int64_t> ids;
    for (auto [id, object] : frame.objects) {
      // Someone who walks out of the picture keeps a whole box.
      object.box = intersection(object.box, common::whole_image(size));
      object.area = object.box.area();
      if (object.box.empty()) continue;
      objects.push_back(object);
      ids.push_back(id);
    }
    common::write_truth(sample, objects);
    sample.set("track_ids", tk::Tensor::from(ids), TK_ROLE_PER_OBJECT);
    sample.set_text("image_id", std::to_string(index + 1));
  }

  std::string name(const std::string& split, int64_t index) const {
    return splits_.at(split).at(index).path.lexically_proximate(root_).string();
  }

 private:
  struct Frame {
    fs::path path;
    std::vector<std::pair<int64_t, common::Object>> objects{};
  };

  void add_sequence(const fs::path& folder, const std::string& split) {
    std::vector<fs::path> images;
    if (fs::is_directory(folder / "img1")) images = common::files_in(folder / "img1", "");
    std::erase_if(images, std::not_fn(common::is_image_file));
    if (images.empty())
      return tk::report_problem(TK_WARNING, folder, "it has no frames in img1/, and is not used");
    std::ranges::sort(images, [](const fs::path& a, const fs::path& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
    std::vector<Frame>& frames = splits_[split];
    const size_t first = frames.size();
    for (const fs::path& image : images) frames.push_back({image});

    const fs::path file = folder / "gt/gt.txt";
    const std::optional<fs::path> list = common::find_file(folder / "gt", "labels.txt");
    const std::vector<std::string> names =
        list ? common::read_name_list(*list) : std::vector<std::string>{"person"};
    const common::MotFrames truths = common::read_mot_text(file);
    if (!truths.empty() && truths.rbegin()->first > std::ssize(images)) {
      throw tk::BadInput(file.string(), ": it has boxes in frame ", truths.rbegin()->first,
                         ", but img1/ has ", images.size(), " images");
    }
    for (const auto& [number, rows] : truths) {
      for (const common::MotRow& row : rows) {
        // The challenges leave out all that is no walking person.
        if (!list && !row.counts && !is_distractor(row.label)) continue;
        const int64_t own = list || row.counts ? row.label : 1;
        if (own > std::ssize(names)) {
          throw tk::BadInput(file.string(), ":", row.line, ": the class ", own,
                             " has no name; list the names in labels.txt beside it");
        }
        frames[first + number - 1].objects.push_back(
            {row.id,
             {.box = row.box, .label = label_of(names[own - 1], file), .difficult = !row.counts}});
      }
    }
  }

  static bool is_distractor(int64_t label) {
    return std::ranges::count(common::kMotDistractors, label) > 0;
  }

  int64_t label_of(const std::string& name, const fs::path& file) {
    const auto known = std::ranges::find(classes_, name);
    if (known != classes_.end()) return known - classes_.begin();
    if (classes_fixed_)
      throw tk::BadInput(file.string(), ": its class '", name,
                         "' is not one that the checkpoint or data.classes has");
    classes_.push_back(name);
    return std::ssize(classes_) - 1;
  }

  fs::path root_;
  std::vector<std::string> classes_;
  bool classes_fixed_;
  std::map<std::string, std::vector<Frame>> splits_;
};

}  // namespace

TK_PLUGIN(tk::dataset<MotDataset>("mot"))
