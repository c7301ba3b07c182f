// Joints are matched, paired and chosen by their names.
#include "host/pack/open_dataset.hpp"
#include "host/recipe/migration.hpp"
#include "support/dataset_test.hpp"
#include "support/label_cases.hpp"

namespace toolkit::test {
namespace {

class JointNames : public Datasets {
 protected:
  /// One pose, whose joint j is at pixel (10 + j, 20).
  void write(const std::string& split, const Strings& names) const {
    scratch.write_image(split + "/a.jpg");
    Json file = yaml(
        "{images: [{id: 1, file_name: a.jpg}], categories: [{id: 1, name: thing}],"
        " annotations: [{image_id: 1, category_id: 1, bbox: [5, 5, 50, 50], keypoints: []}]}");
    file["categories"][0]["keypoints"] = names;
    for (size_t j = 0; j < names.size(); ++j) {
      for (const size_t value : {10 + j, size_t{20}, size_t{2}})
        file["annotations"][0]["keypoints"].push_back(value);
    }
    scratch.write("annotations/person_keypoints_" + split + ".json", to_text(file));
  }
  Numbers columns(const std::string& split) const {
    return numbers(field(get(0, split), "keypoints")[0].select(1, 0).floor());
  }
  Json skeleton(const std::string& key) const { return dataset->description()["skeleton"][key]; }

  /// Whether a training crop is mirrored, given a chance of 1.
  bool is_mirrored() {
    Json task = dataset->description();
    task["input_size"] = {32, 32};
    const Transform crop(session, yaml("{use: pose_crop, flip: 1, degrees: 0}"), task);
    return numbers(crop.apply(get(0), {.training = true}).at(0), "to_source")[0] < 0;
  }
};

TEST_F(JointNames, EachFileMayListItsJointsInItsOwnOrder) {
  open("{}", label_case("joint_order/data"));
  for (const char* split : {"train", "val"}) {
    EXPECT_THAT(numbers(get(0, split), "keypoints"),
                Near({32.5, 10.5, 1, 32.5, 32.5, 1, 32.5, 54.5, 1}));
  }
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(JointNames, ACheckpointsJointsAreFoundInAnySpellingAndWhatIsMissingIsUnlabelled) {
  write("train", {"left_eye", "right_eye", "nose"});
  open();
  const Json trained = dataset->description();
  write("train", {"Nose", "tail", "eyeRight", "L-Eye"});
  write("val", {"R_Eye", "LEye"});
  dataset = open_dataset(
      session, with_dataset(session, {{{"data", {{"path", scratch.path()}}}}, registry}), trained);
  EXPECT_THAT(columns("train"), Near({13, 12, 10}));
  EXPECT_THAT(numbers(get(0, "val"), "keypoints"),
              Near({11.5, 20.5, 1, 10.5, 20.5, 1, 0.5, 0.5, 0}));
}

TEST_F(JointNames, NamesThatCannotBeMatchedAreRefusedUnlessTheRunWasStoredSo) {
  write("train", {"head", "belly", "tail"});
  for (const Strings& names : {Strings{"bow", "mast", "stern"}, {"tail", "fin", "head"}}) {
    write("val", names);
    EXPECT_THAT(refusal([&] { open(); }),
                HasSubstr("person_keypoints_val.json: its joints are " + join(names)));
  }
  open(to_text(
      Json{{"dataset", migrate_with_weights(yaml("dataset: {use: coco_poses}"), "")["dataset"]}}));
  EXPECT_THAT(columns("val"), Near({10, 11, 12}));
  write("val", {"head", "bely", "tail"});
  open();
  EXPECT_THAT(messages, Contains(HasSubstr("its joint 'bely' is taken for 'belly'")));
}

TEST_F(JointNames, ACategoryWithOtherJointsIsLeftOutAndMayBeChosen) {
  open("{}", label_case("pose_categories/data"));
  EXPECT_THAT(classes(), ElementsAre("fish"));
  EXPECT_EQ(dataset->size("train"), 2);
  EXPECT_THAT(numbers(get(1, "val"), "truth.keypoints"), IsEmpty());
  EXPECT_THAT(problems(), Contains(AllOf(HasSubstr("warning"), HasSubstr("the poses of boat"))));
  open("data: {classes: [boat]}", label_case("pose_categories/data"));
  EXPECT_EQ(skeleton("names"), yaml("[bow, mast, stern]"));
  EXPECT_THAT(columns("train"), Near({10, 32, 54}));
}

TEST_F(JointNames, LeftAndRightArePairedHoweverTheyAreSpelled) {
  open("{}", label_case("flip_names/data"));
  EXPECT_EQ(skeleton("flip_pairs"), yaml("[[1, 2], [3, 4]]"));
  EXPECT_TRUE(is_mirrored());
  write("train", {"rwrist", "lwrist", "paw.FL", "paw.FR", "earLeft", "Right Ear", "tail"});
  open();
  EXPECT_EQ(skeleton("flip_pairs"), yaml("[[1, 0], [2, 3], [4, 5]]"));
}

TEST_F(JointNames, NothingIsMirroredUnlessAllPairsAreKnown) {
  for (const Strings& names : {Strings{"L_eye", "R_eye", "L_ear"}, {"nez", "gauche", "droite"}}) {
    write("train", names);
    open();
    EXPECT_FALSE(is_mirrored()) << join(names);
  }
  EXPECT_THAT(refusal([&] {
                const Codec codec(session, yaml("{use: heatmaps, flip_test: true}"),
                                  dataset->description());
              }),
              HasSubstr("left and right"));
  open("dataset: {skeleton: " +
       scratch.write("own.yaml", "{names: [nez, gauche, droite], flip_pairs: []}") + "}");
  EXPECT_TRUE(is_mirrored());
}

TEST_F(JointNames, CocosJointsKeepTheirSigmasInAnotherOrder) {
  write("train", {"left_hip", "nose", "right_hip"});
  open();
  EXPECT_EQ(skeleton("sigmas"), yaml("[0.107, 0.026, 0.107]"));
}

TEST_F(JointNames, JointsWithoutSigmasAreScoredWithTheUsualOnes) {
  write("train", {"head", "tail"});
  open("dataset: {skeleton: " + scratch.write("own.yaml", "names: [head, tail]") + "}");
  EXPECT_EQ(skeleton("sigmas"), yaml("[0.067, 0.067]"));

  // Both joints are 5 pixels off in a box of 2500, so the OKS is exp(-25 / (2 * 0.134^2 * 2500)),
  // or 0.757, which passes six of the ten thresholds.
  const std::string results = scratch.write(
      "results.json",
      R"([{"image_id": 1, "category_id": 1, "score": 1, "keypoints": [10, 25, 1, 11, 25, 1]}])");
  const Json scores =
      Metric(session, yaml("use: coco_keypoints"), Json::object())
          .score_files(scratch / "annotations/person_keypoints_train.json", results);
  EXPECT_NEAR(scores["AP"].get<double>(), 0.6, 1e-6);
}

TEST_F(JointNames, ADetectorGetsWholeImagesWithEveryObjectOfTheKind) {
  write("train", {"head", "tail"});
  const std::string name = "annotations/person_keypoints_train.json";
  Json file = Json::parse(read_text(scratch / name));
  file["categories"].push_back(yaml("{id: 2, name: boat}"));
  for (const char* more : {"{image_id: 1, category_id: 1, bbox: [90, 0, 20, 10]}",
                           "{image_id: 1, category_id: 2, bbox: [1, 1, 9, 9]}"})
    file["annotations"].push_back(yaml(more));
  scratch.write(name, to_text(file));
  open("dataset: {use: coco_poses, boxes: true}");
  EXPECT_FALSE(dataset->description().contains("skeleton"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({5, 5, 55, 55, 90, 0, 100, 10}));
}

class YoloPoses : public JointNames {
 protected:
  void open_with(const std::string& keys, const std::string& lines) {
    for (const std::string split : {"train", "val"}) {
      scratch.write_image("images/" + split + "/007.jpg");
      scratch.write("labels/" + split + "/007.txt", lines);
    }
    scratch.write("data.yaml", "train: images/train\nval: images/val\nnames: [cat, boat]\n" + keys);
    open("dataset: {use: coco_poses}");
  }
};

TEST_F(YoloPoses, AreReadInPixelsWithTheirFlips) {
  open_with("kpt_shape: [3, 3]\nflip_idx: [0, 2, 1]\n",
            "0 0.3 0.5 0.2 0.25 0.25 0.5 2 0.35 0.4 1 0 0 0\n"
            "0 0.7 0.5 0.2 0.25 0.65 0.5 2 0.75 0.4 2 0.7 0.6 2\n");
  EXPECT_THAT(classes(), ElementsAre("cat"));
  EXPECT_EQ(dataset->size("train"), 2);
  EXPECT_EQ(dataset->size("val"), 1);
  EXPECT_THAT(numbers(get(0), "keypoints"), Near({25, 40, 1, 35, 32, 1, 0, 0, 0}));
  EXPECT_THAT(numbers(get(0, "val"), "truth.boxes"), Near({20, 30, 40, 50, 60, 30, 80, 50}));
  EXPECT_THAT(numbers(get(0, "val"), "truth.areas"), Near({400, 400}));
  EXPECT_EQ(get(0, "val").text("image_id"), "7");
  EXPECT_EQ(skeleton("flip_pairs"), yaml("[[1, 2]]"));
  EXPECT_TRUE(is_mirrored());
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(YoloPoses, MayNameEachClassesJointsAndLackVisibilities) {
  open_with("kpt_shape: [2, 2]\nkpt_names: {0: [nose, tail], 1: [bow, stern]}\n",
            "0 0.3 0.5 0.2 0.25 0.25 0.5 0 0\n1 0.7 0.5 0.2 0.25 0.65 0.5 0.75 0.4\n"
            "0 0.5 0.5 0.2 0.25 25 50 0 0\n");
  EXPECT_EQ(skeleton("names"), yaml("[nose, tail]"));
  EXPECT_THAT(numbers(get(0, "val"), "keypoints"), Near({25, 40, 1, 0, 0, 0}));
  EXPECT_FALSE(is_mirrored());
  EXPECT_THAT(problems(),
              AllOf(Contains(HasSubstr("error labels/val/007.txt:3: the joint at 25, 50")),
                    Contains(HasSubstr("the poses of boat"))));
}

TEST_F(YoloPoses, FaultyKeysAreNamed) {
  for (const auto& [keys, words] :
       {std::pair{"", "needs a kpt_shape"},
        {"kpt_shape: 17", "data.yaml:4: 'kpt_shape' must be"},
        {"kpt_shape: [2, 2]\nflip_idx: [1, 2]", "data.yaml:5: 'flip_idx' must give"},
        {"kpt_shape: [2, 2]\nkpt_names: [nose]", "data.yaml:5: 'kpt_names' must list"}}) {
    EXPECT_THAT(refusal([&, &given = keys] { open_with(given, "0 .5 .5 .2 .2 .4 .4 .6 .6\n"); }),
                HasSubstr(words));
  }
}

}  // namespace
}  // namespace toolkit::test
