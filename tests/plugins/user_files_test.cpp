// One small dataset of each format, saved again in the ways that people's files are.
#include <regex>
#include <set>

#include "host/base/yaml.hpp"
#include "support/dataset_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

using Files = std::map<std::string, std::string>;

struct Specimen {
  std::string title;
  std::string format;
  Files texts;
  Strings images;  ///< Pictures and volumes. Those under masks/ and labels* hold 0, 1 and 2.
  std::string field;
  Numbers values;
};

void PrintTo(const Specimen& specimen, std::ostream* out) {  // NOLINT(*-identifier-naming)
  *out << specimen.title;
}

const Strings kAccented{"bête noire", "chat’s"};

std::vector<Specimen> specimens() {
  const std::string coco_images =
      R"("images": [{"id": 1, "file_name": "été 1.jpg", "width": 100, "height": 80}],)";
  const std::string skeleton =
      "names:\n  - gauche é\n  - droite\nflip_pairs:\n  - [0, 1]\nsigmas: [0.5, 0.25]\n";
  return {
      {"coco",
       "coco",
       {{"annotations/instances_train.json", "{\n  " + coco_images + R"(
  "categories": [{"id": 1, "name": "bête noire"}, {"id": 2, "name": "chat’s"}],
  "annotations": [{"image_id": 1, "category_id": 2, "bbox": [20, 30, 20, 20], "iscrowd": 0}]
}
)"}},
       {"train/été 1.jpg"},
       "boxes",
       {20, 30, 40, 50}},
      {"voc",
       "voc",
       {{"ImageSets/Main/train.txt", "été 1\n"}, {"Annotations/été 1.xml", R"(<annotation>
  <size><width>100</width><height>80</height></size>
  <object><name>bête noire</name>
    <bndbox><xmin>21</xmin><ymin>31</ymin><xmax>41</xmax><ymax>51</ymax></bndbox></object>
  <object><name>chat’s</name>
    <bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</ymax></bndbox></object>
</annotation>
)"}},
       {"JPEGImages/été 1.jpg"},
       "boxes",
       {20, 30, 41, 51, 0, 1, 3, 4}},
      {"text_boxes",
       "text_boxes",
       {{"classes.txt", "bête noire\nchat’s\n"}, {"train.txt", "été 1.jpg 20,30,40,50,2\n"}},
       {"été 1.jpg"},
       "boxes",
       {20, 30, 40, 50}},
      {"yolo",
       "yolo",
       {{"data.yaml", "train: list.txt\nnc: 2\nnames:\n  0: bête noire\n  1: chat’s\n"},
        {"list.txt", "./images/été 1.jpg\n"},
        {"labels/été 1.txt", "1 0.3 0.5 0.2 0.25\n0 0.5 0.5 1 1\n"}},
       {"images/été 1.jpg"},
       "boxes",
       {20, 30, 40, 50, 0, 0, 100, 80}},
      {"keypoints",
       "coco_poses",
       {{"skeleton.yaml", skeleton},
        {"annotations/person_keypoints_train.json", "{\n  " + coco_images + R"(
  "categories": [{"id": 1, "name": "bête noire"}],
  "annotations": [{"image_id": 1, "category_id": 1, "bbox": [20, 30, 20, 20],
    "keypoints": [25, 35, 2, 30, 40, 1]}]
}
)"}},
       {"train/été 1.jpg"},
       "keypoints",
       {25.5, 35.5, 1, 30.5, 40.5, 1}},
      {"class_list",
       "image_masks",
       {{"classes.txt", "background\nbête noire\nchat’s\n"}},
       {"images/été 1.jpg", "masks/été 1.png"},
       "mask",
       {0, 1, 2}},
      {"label_map",
       "image_masks",
       {{"labelmap.txt",
         "# label:color\nbackground:0,0,0::\nbête noire:128,0,0::\nchat’s:0,128,0::\n"}},
       {"images/été 1.jpg", "masks/été 1.png"},
       "mask",
       {0, 1, 2}},
      {"volume_masks",
       "volume_masks",
       {{"classes.txt", "2 chat’s\n1 bête noire\n"}},
       {"images/été 1.nii", "labels/été 1.nii"},
       "mask",
       {0, 2, 1}},
      {"decathlon",
       "decathlon",
       {{"splits_final.json", "[\n  {\"train\": [\"été 1\"],\n  \"val\": []}\n]\n"},
        {"dataset.json", R"({
  "labels": {"background": 0, "bête noire": 1, "chat’s": 2},
  "training": [{"image": "./imagesTr/été 1.nii", "label": "./labelsTr/été 1.nii"}]
}
)"}},
       {"imagesTr/été 1.nii", "labelsTr/été 1.nii"},
       "mask",
       {0, 1, 2}},
  };
}

std::string replaced(const std::string& text, const std::string& pattern, const std::string& by) {
  return std::regex_replace(text, std::regex(pattern), by);
}

/// For text of up to three bytes a letter.
std::string as_utf16(const std::string& text, bool big_endian) {
  std::string bytes;
  for (size_t i = 0; i < text.size();) {
    const auto first = static_cast<unsigned char>(text[i++]);
    const int more = first >= 0xE0 ? 2 : first >= 0xC0 ? 1 : 0;
    int point = more == 0 ? first : first & (0x3F >> more);
    for (int k = 0; k < more; ++k) point = point << 6 | (text[i++] & 0x3F);
    bytes += {static_cast<char>(big_endian ? point >> 8 : point),
              static_cast<char>(big_endian ? point : point >> 8)};
  }
  return bytes;
}

using Resave = std::function<std::string(const std::string&)>;

std::map<std::string, Resave> ways_to_save_text() {
  const auto replacing = [](const std::string& pattern, const std::string& by) -> Resave {
    return [=](const std::string& text) { return replaced(text, pattern, by); };
  };
  return {{"as it is", [](const std::string& text) { return text; }},
          {"byte-order mark", [](const std::string& text) { return "\uFEFF" + text; }},
          {"UTF-16 LE", [](const std::string& text) { return as_utf16("\uFEFF" + text, false); }},
          {"UTF-16 BE", [](const std::string& text) { return as_utf16("\uFEFF" + text, true); }},
          {"CRLF", replacing("\n", "\r\n")},
          {"CR", replacing("\n", "\r")},
          {"blank lines", replacing("\n", "\n\n \n")},
          {"trailing spaces", replacing("\n", " \t\n")},
          {"no last newline", replacing("\n$", "")},
          {"tabs between values", replacing(R"(([:\dg]) (?=[\d\[]))", "$1\t")}};
}

class UserFiles : public Datasets, public ::testing::WithParamInterface<Specimen> {
 protected:
  using Change = std::function<std::string(const std::string& name, const std::string& text)>;

  void write(const Change& change = {}) const {
    fs::remove_all(root);
    for (const auto& [name, text] : GetParam().texts)
      scratch.write("set/" + name, change ? change(name, text) : text);
    for (const std::string& name : GetParam().images) {
      if (name.ends_with(".nii")) {
        scratch.write("set/" + name, TestVolume{.size = {3, 1, 1}}.nifti());
      } else if (GetParam().field == "mask") {
        scratch.write("set/" + name, "P2\n3 1\n255\n0 1 2\n");
      } else {
        scratch.write_image("set/" + name);
      }
    }
  }

  /// Returns the warnings.
  Strings expect_the_right_values(const std::string& path = "") {
    const Specimen& specimen = GetParam();
    const bool posed = specimen.format == "coco_poses";
    try {
      open(posed ? "dataset: {use: coco_poses, skeleton: " + root + "/skeleton.yaml}" : "{}",
           path.empty() ? root : path);
      EXPECT_EQ(dataset->info().name, specimen.format);
      EXPECT_EQ(dataset->size("train"), 1);
      EXPECT_THAT(numbers(get(0), specimen.field), Near(specimen.values));
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
      return {};
    }
    EXPECT_THAT(classes(), ::testing::UnorderedElementsAreArray(kAccented.begin(),
                                                                kAccented.end() - (posed ? 1 : 0)));
    if (posed) {
      const Json& skeleton = dataset->description()["skeleton"];
      EXPECT_EQ(Json::array({skeleton["names"], skeleton["flip_pairs"], skeleton["sigmas"]}),
                yaml("[[gauche é, droite], [[0, 1]], [0.5, 0.25]]"));
    }
    Strings found = problems();
    EXPECT_THAT(found, Not(Contains(::testing::StartsWith("error"))));
    return found;
  }

  const std::string root = scratch / "set";
};

TEST_P(UserFiles, TextMeansTheSameHoweverItIsSaved) {
  for (const auto& [way, resave] : ways_to_save_text()) {
    SCOPED_TRACE(way);
    write([&resave = resave](const std::string&, const std::string& text) { return resave(text); });
    EXPECT_THAT(expect_the_right_values(), IsEmpty());
  }
  write([](const std::string& name, const std::string& text) {
    return name.ends_with(".yaml") ? text : replaced(text, "  ", "\t");
  });
  EXPECT_THAT(expect_the_right_values(), IsEmpty());
}

TEST_P(UserFiles, OtherEncodingsAreRefusedWithTheirCause) {
  const Resave windows = [](const std::string& text) {
    return replaced(replaced(replaced(text, "é", "\xE9"), "ê", "\xEA"), "’", "\x92");
  };
  const Resave unmarked = [](const std::string& text) { return as_utf16(text, false); };
  for (const Resave& resave : {windows, unmarked}) {
    write([&](const std::string&, const std::string& text) { return resave(text); });
    EXPECT_THAT(refusal([&] { open("dataset: {use: " + GetParam().format + "}", root); }),
                HasSubstr("save it as UTF-8"));
    EXPECT_THAT(refusal([&] { open("{}", root); }), HasSubstr("save it as UTF-8"));
  }
}

TEST_P(UserFiles, NumbersMayBeFloatsOrInQuotes) {
  const std::string whole = R"(([\[>,:] ?|^)(\d+)(?=[\]<},\n ]))";
  write(
      [&](const std::string&, const std::string& text) { return replaced(text, whole, "$1$2.0"); });
  EXPECT_THAT(expect_the_right_values(), IsEmpty());
  write([&](const std::string& name, const std::string& text) {
    return name.ends_with(".json") || name.ends_with(".yaml") ? replaced(text, whole, "$1\"$2\"")
                                                              : text;
  });
  EXPECT_THAT(expect_the_right_values(), IsEmpty());
}

TEST_P(UserFiles, PathsMayBeThoseOfAnotherMachine) {
  for (const std::string start : {R"(C:\Users\me\)", "/home/me/data/"}) {
    SCOPED_TRACE(start);
    write([&](const std::string& name, const std::string& text) {
      std::string moved = replaced(text, R"((\./)?((\w+/)?été 1\.(jpg|nii)))", start + "$2");
      if (start[0] == 'C') moved = replaced(moved, "/été", "\\été");
      return name.ends_with(".json") ? replaced(moved, R"(\\)", R"(\\)") : moved;
    });
    expect_the_right_values();
  }
}

TEST_P(UserFiles, SuffixesMayBeInCapitalsOrSpelledOut) {
  for (const std::string suffix : {".JPG", ".jpeg"}) {
    // Capitals are matched even where the annotations have none.
    write([&](const std::string&, const std::string& text) {
      return suffix == ".jpeg" ? replaced(text, R"(\.jpg)", suffix) : text;
    });
    for (const std::string& name : GetParam().images) {
      const fs::path path = fs::path(root) / name;
      if (name.ends_with(".jpg")) fs::rename(path, fs::path(path).replace_extension(suffix));
    }
    expect_the_right_values();
  }
}

TEST_P(UserFiles, ClutterIsPassedOverLinksAreFollowedAndNothingIsWritten) {
  const auto all_entries = [&] {
    return std::set<fs::path>(fs::recursive_directory_iterator(root), {});
  };
  write();
  for (const fs::path& path : all_entries()) {
    if (fs::is_directory(path)) continue;
    const fs::path name = path.lexically_relative(root);
    const std::string twin = "._" + name.filename().string();
    for (const std::string& clutter : Strings{twin, ".DS_Store", "Thumbs.db", "desktop.ini"})
      scratch.write("set" / name.parent_path() / clutter, std::string("\0\5\x16\7", 4));
    scratch.write("set/__MACOSX" / name.parent_path() / twin, "");
    const std::string elsewhere = scratch.write("store" / name, read_bytes(path));
    fs::remove(path);
    fs::create_symlink(elsewhere, path);
  }
  fs::create_directory_symlink(root, scratch / "link");
  const std::set<fs::path> before = all_entries();
  const auto set_writable = [&](fs::perm_options how) {
    for (const fs::path& path : before) fs::permissions(path, fs::perms::owner_write, how);
    fs::permissions(root, fs::perms::owner_write, how);
  };
  set_writable(fs::perm_options::remove);
  EXPECT_THAT(expect_the_right_values(scratch / "link/"), IsEmpty());
  EXPECT_THAT(dataset->splits(), ::testing::IsSubsetOf({"train", "images"}));
  EXPECT_EQ(all_entries(), before);
  set_writable(fs::perm_options::add);
}

INSTANTIATE_TEST_SUITE_P(, UserFiles, ::testing::ValuesIn(specimens()),
                         [](const auto& instance) { return instance.param.title; });

TEST_F(Datasets, ADecathlonsNamesAreTrimmedAndAStrayKeyIsNoChannel) {
  for (const char* name : {"imagesTr/a.nii", "labelsTr/a.nii"})
    scratch.write(name, TestVolume{.size = {3, 1, 1}}.nifti());
  const auto open_with = [&](const std::string& channels, const std::string& name) {
    scratch.write("dataset.json",
                  fmt::format(R"({{"channel_names": {}, "labels": {{"1": "{}", "2": "b"}}}})",
                              channels, name));
    open();
  };
  open_with(R"({"0": " CT "})", " a ");
  EXPECT_THAT(classes(), ElementsAre("a", "b"));
  EXPECT_EQ(dataset->description()["statistics"]["intensity"][0]["method"], "window");
  EXPECT_THAT(refusal([&] { open_with(R"({"0": "CT", "remarks": "x"})", "a"); }),
              HasSubstr("dataset.json: the channel 'remarks' must be a number"));
  EXPECT_THAT(refusal([&] { open_with("{}", ""); }), HasSubstr("the label 1 needs a name"));
}

TEST_F(Datasets, CocosOutlinesOfAnyFormLeaveTheBoxesAndTheLineNumbersAlone) {
  scratch.write_image("a.jpg");
  const std::string start =
      R"({"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1}], "annotations": [)";
  std::string text = start;
  Numbers boxes;
  for (const char* members :
       {R"("segmentation": [[1, 2], [3, 4]], "bbox": [1, 2, 3, 4])",
        R"("bbox": [1, 2, 3, 4], "segmentation" : [1, 2])",
        R"("segmentation": {"counts": [1], "size": [80, 100]}, "bbox": [1, 2, 3, 4])",
        R"("kind": "segmentation", "bbox": [1, 2, 3, 4])",
        R"("bbox": [1, 2, 3, 4], "segmentation": null)"}) {
    text += fmt::format(R"({}{{"image_id": 1, "category_id": 1, {}}})", boxes.empty() ? "" : ",",
                        members);
    boxes.insert(boxes.end(), {1, 2, 4, 6});
  }
  open("{}", scratch.write("a.json", text + "]}"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near(boxes));
  scratch.write("a.json",
                start + "{\"segmentation\": [[1,\n2,\n3]], \"area\": \"x\", \"id\": 1}]}");
  EXPECT_THAT(refusal([&] { open("{}", scratch / "a.json"); }), HasSubstr("a.json:3: "));
}

/// Recipes and AlphaPose's files are read by the host.
TEST(UserConfigs, TextMeansTheSameHoweverItIsSaved) {
  const Scratch scratch;
  const std::string text = "data:\n  classes:\n    - bête noire\n  fold: 1/5\nseed: 3\n";
  for (const auto& [way, resave] : ways_to_save_text()) {
    EXPECT_EQ(parse_yaml(read_text(scratch.write("a.yaml", resave(text))), way),
              Json::parse(R"({"data": {"classes": ["bête noire"], "fold": "1/5"}, "seed": 3})"))
        << way;
  }
  EXPECT_THAT(refusal([&] { read_text(scratch.write("a.yaml", replaced(text, "ê", "\xEA"))); }),
              HasSubstr("a.yaml:3: it is not text in UTF-8"));
}

}  // namespace
}  // namespace toolkit::test
