#include <regex>

#include "support/dataset_test.hpp"

namespace toolkit::test {
namespace {

class Yolo : public Datasets {
 protected:
  /// An image of 100x80, with its label file.
  void add(const std::string& image, const std::string& labels = "1 0.3 0.5 0.2 0.25\n") const {
    scratch.write_image(image);
    fs::path file = std::regex_replace(image, std::regex("images/"), "labels/");
    scratch.write(file.replace_extension(".txt"), labels);
  }
  void expect_the_dog(const std::string& split, const std::string& name) const {
    EXPECT_THAT(classes(), ElementsAre("cat", "dog"));
    EXPECT_EQ(get(0, split).text("name"), name);
    EXPECT_THAT(numbers(get(0, split), "boxes"), Near({20, 30, 40, 50}));
    EXPECT_THAT(numbers(get(0, split), "areas"), Near({400}));
    EXPECT_THAT(numbers(get(0, split), "labels"), Near({1}));
  }
};

TEST_F(Yolo, UltralyticsPathsAreFoundWhereverTheFolderWasMovedTo) {
  add("pets/images/train/0042.jpg");
  add("pets/images/val/deep/b.png");
  const std::string rest =
      "\ntrain: images/train\nval: [images\\val]\ntest: # none\nnames:\n  1: dog\n  0: cat\n"
      "download: |\n  raise SystemExit\n";
  for (const char* path :
       {".", "pets", "../datasets/pets", "/content/pets", "C:\\data\\pets", ""}) {
    scratch.write("pets/pets.yaml", fmt::format("path: {}{}", path, rest));
    open("{}", scratch / "pets");
    EXPECT_THAT(dataset->splits(), ElementsAre("train", "val")) << path;
    expect_the_dog("train", "images/train/0042.jpg");
    expect_the_dog("val", "images/val/deep/b.png");
  }
  open("{}", scratch.write("beside.yml", "path: ../datasets/pets" + rest));
  expect_the_dog("train", "pets/images/train/0042.jpg");
  EXPECT_EQ(get(0).text("image_id"), "42");
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Yolo, RoboflowsPathsLeadIntoItsOwnFolderAndMayNameASplitThatItLacks) {
  add("set/train/images/a_jpg.rf.0f.jpg");
  add("set/valid/images/b.jpg");
  add("train/images/stranger.jpg");
  scratch.write("set/data.yaml",
                "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n\nnc: 2\n"
                "names: ['cat', 'dog']\n\nroboflow:\n  version: 1\n");
  open("{}", scratch / "set");
  expect_the_dog("train", "train/images/a_jpg.rf.0f.jpg");
  expect_the_dog("val", "valid/images/b.jpg");
  EXPECT_THAT(problems(), ElementsAre("warning set/data.yaml:3: ../test/images does not exist, so "
                                      "there is no split 'test'"));
}

TEST_F(Yolo, ASplitMayBeAListOfImages) {
  for (const char* name : {"images/train/a.jpg", "images/val/a.jpg", "images/val/b.jpg"}) add(name);
  scratch.write("train.txt", "./images/train/a.jpg\n./images/train/gone.jpg\n");
  scratch.write("val.txt", "data/images/val/a.jpg\n");
  scratch.write("data.yaml", "path: ./\nTrain: train.txt\nvalidation: val.txt\nnames: [cat, dog]");
  open();
  expect_the_dog("train", "images/train/a.jpg");
  expect_the_dog("val", "images/val/a.jpg");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("gone.jpg does not exist"),
                                      HasSubstr("warning val.txt: 1 images are not at their paths"),
                                      HasSubstr("such as b.jpg, are listed nowhere")));
}

TEST_F(Yolo, WithoutAYamlFileNamesComeFromAListTheRunOrTheNumbers) {
  add("images/a.jpg");
  open();
  EXPECT_THAT(classes(), ElementsAre("class_0", "class_1"));
  open("data: {classes: [cat, dog]}");
  expect_the_dog("train", "images/a.jpg");
  scratch.write("labels/classes.txt", "cat\ndog\n");
  open();
  expect_the_dog("train", "images/a.jpg");
  open("data: {classes: [dog, cat]}");
  EXPECT_THAT(numbers(get(0), "labels"), Near({0}));
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Yolo, AYamlFileWithoutSplitsStillNamesTheClasses) {
  add("images/a.jpg");
  scratch.write("data.yaml", "names: [cat, dog]");
  open();
  expect_the_dog("train", "images/a.jpg");
}

TEST_F(Yolo, AnEmptyOrAbsentLabelFileMeansAnImageWithoutObjects) {
  add("images/train/a.jpg");
  add("images/train/b.jpg", "");
  add("images/train/c.jpg", " \r\n");
  scratch.write_image("images/train/d.jpg");
  scratch.write("data.yaml", "train: images/train\nnames: [cat, dog]");
  open();
  ASSERT_EQ(dataset->size("train"), 4);
  for (const int index : {1, 2, 3})
    EXPECT_EQ(field(get(index), "boxes").sizes(), at::IntArrayRef({0, 4}));
  EXPECT_THAT(problems(), IsEmpty());
  fs::rename(scratch / "labels", scratch / "mislaid");
  EXPECT_THAT(refusal([&] { open(); }), HasSubstr("none of its 4 images has a label file"));
}

TEST_F(Yolo, OutlinesAndPosesGiveTheirBoxesAndLabelsMayLieBesideTheImages) {
  add("all/a.jpg", "1 0.2 0.375 0.4 0.5 0.3 0.625\n");
  scratch.write("data.yaml", "train: all\nnames: [cat, dog]\n");
  open("model: {use: dfine}");
  expect_the_dog("train", "all/a.jpg");
  add("all/a.jpg", "1.0 0.3 0.5 0.2 0.25 0.9 0.9\n");
  scratch.write("data.yaml", "train: all\nnames: [cat, dog]\nkpt_shape: [1, 2]\n");
  open();
  expect_the_dog("train", "all/a.jpg");
}

TEST_F(Yolo, FaultsNameTheirFileAndLine) {
  add("images/a.jpg",
      "0 30 40 20 20\n2 .5 .5 .1 .1\n0 0,5 0,5 0,1 0,1\n0 .5 .5 .1 .1 .9\n0 .5 .5 -.1 .1\n"
      "0 .9 .5 .8 .1\n0 .5 .5 0 .1\n0 .96 .5 .1 .25\n0 .96 .5 .1 .25\n0.5 .5 .5 .1 .1\n");
  scratch.write("labels/orphan.txt", "");
  scratch.write("data.yaml", "train: images\nnames: [cat, dog]\n");
  open();
  const auto at = [](const std::string& kind, int line, const std::string& words) {
    return AllOf(HasSubstr(fmt::format("{} labels/a.txt:{}: ", kind, line)), HasSubstr(words));
  };
  EXPECT_THAT(problems(),
              ::testing::ElementsAreArray(std::vector<::testing::Matcher<std::string>>{
                  at("error", 1, "divide pixels"), at("error", 2, "the class 2 has no name"),
                  at("error", 3, "'0,5' is not a number"), at("error", 4, "has 6 numbers"),
                  at("error", 5, "ends before it begins"), at("error", 6, "reaches far out"),
                  at("warning", 7, "has no area"), at("warning", 8, "was clipped"),
                  at("warning", 9, "repeats"), at("error", 10, "whole number"),
                  HasSubstr("error labels/orphan.txt: ")}));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({91, 30, 100, 50}));

  for (const auto& [text, words] :
       {std::pair{"train: images\nnc: 3\nnames: [a, b]", "data.yaml:2: nc is 3"},
        {"train: images\nnames: {0: a, 0: b}", "data.yaml:2: the class 0 is named twice"},
        {"train: images\nnames: a b", "data.yaml:2: 'names' must be a list"},
        {"train: a\nnc: 1\ntrain: images", "data.yaml:3: 'train' is given twice"},
        {"train: old/train/images\nnc: 1", "none of train, val and test"},
        {"train: images\nnames:\n  0: a\n\t1: b",
         "data.yaml:4: not valid YAML, and this line has a tab"},
        {"train: images\nnames: [a", "not valid YAML"}}) {
    scratch.write("data.yaml", text);
    EXPECT_THAT(refusal([&] { open(); }), HasSubstr(words));
  }
}

/// Converted from its XML files, whose boxes count pixels from 1, and include the last.
TEST_F(Yolo, BccdHasTheSameBoxesAsVocCocoAndYolo) {
  SKIP_WITHOUT_REAL_DATA();
  const fs::path bccd = real_data("bccd");
  const Strings names{"Platelets", "RBC", "WBC"};
  const std::regex object(
      R"(<name>(\w+)</name>[^]*?<xmin>(\d+)<\D*(\d+)<\D*(\d+)<\D*(\d+)</ymax>)");
  Json coco =
      yaml("categories: [{id: 1, name: Platelets}, {id: 2, name: RBC}, {id: 3, name: WBC}]");
  Strings stems;
  for (const fs::path& xml : fs::directory_iterator(bccd / "Annotations"))
    stems.push_back(xml.stem());
  std::ranges::sort(stems);
  for (const std::string& stem : stems) {
    const std::string xml = read_text(bccd / "Annotations" / (stem + ".xml"));
    coco["images"].push_back({{"id", stem}, {"file_name", stem + ".jpg"}});
    std::string lines;
    for (std::sregex_iterator match(xml.begin(), xml.end(), object), end; match != end; ++match) {
      const auto edge = [&](int i) { return std::stod(match->str(i)); };
      const auto label = std::ranges::find(names, match->str(1)) - names.begin();
      const double width = edge(4) - edge(2) + 1;
      const double height = edge(5) - edge(3) + 1;
      coco["annotations"].push_back({{"image_id", stem},
                                     {"category_id", label + 1},
                                     {"bbox", {edge(2) - 1, edge(3) - 1, width, height}}});
      lines +=
          fmt::format("{} {:.6f} {:.6f} {:.6f} {:.6f}\n", label, (edge(2) + edge(4) - 1) / 2 / 640,
                      (edge(3) + edge(5) - 1) / 2 / 480, width / 640, height / 480);
    }
    scratch.write("yolo/labels/" + stem + ".txt", lines);
  }
  scratch.write("yolo/data.yaml", "train: images\nnames: [Platelets, RBC, WBC]\n");
  scratch.write("coco/annotations/instances_train.json", to_text(coco));
  fs::create_directory(scratch / "voc");
  fs::create_directory_symlink(bccd / "Annotations", scratch / "voc/Annotations");

  std::map<std::string, std::pair<Numbers, Numbers>> read;
  for (const std::string format : {"voc", "coco", "yolo"}) {
    fs::create_directory_symlink(bccd / "JPEGImages", scratch / format + "/images");
    open("{}", scratch / format);
    EXPECT_EQ(dataset->info().name, format);
    EXPECT_EQ(classes(), names);
    ASSERT_EQ(dataset->size("train"), 309);
    for (int index = 0; index < 309; ++index) {
      const Record sample = get(index);
      std::ranges::copy(numbers(sample, "boxes"), std::back_inserter(read[format].first));
      std::ranges::copy(numbers(sample, "labels"), std::back_inserter(read[format].second));
    }
  }
  EXPECT_EQ(read["voc"].second.size(), 3466 + 314 + 298);
  for (const char* format : {"coco", "yolo"}) {
    EXPECT_THAT(read[format].first, Near(read["voc"].first, 1e-3)) << format;
    EXPECT_EQ(read[format].second, read["voc"].second) << format;
  }
}

}  // namespace
}  // namespace toolkit::test
