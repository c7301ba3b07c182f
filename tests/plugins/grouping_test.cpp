#include <set>

#include "host/data/splits.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/pack/pack.hpp"
#include "host/recipe/migration.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

using ::testing::Each;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

class Belonging : public VolumeTest {
 protected:
  using GroupOf = std::function<std::string(const std::string& name)>;

  Belonging() { setenv("XDG_DATA_HOME", (scratch / "home").c_str(), 1); }
  ~Belonging() override { unsetenv("XDG_DATA_HOME"); }

  Recipe settings(const std::string& changes, const std::string& path) {
    return with_dataset(session,
                        {overlay({{"data", {{"path", scratch / path}}}}, yaml(changes)), registry});
  }
  SplitPlan plan(const std::string& changes = "{}", const std::string& path = "data") {
    const Recipe recipe = settings(changes, path);
    return plan_splits(*open_dataset(session, recipe), recipe, *this);
  }
  /// Returns all the bytes that it wrote.
  std::string pack(const std::string& changes = "{}") {
    pack_dataset(session, settings(changes, "data"), {scratch / "packed"});
    std::string bytes;
    for (const fs::path& file : fs::directory_iterator(scratch / "packed"))
      bytes += read_bytes(file);
    return bytes;
  }

  /// Under several seeds and in each of three folds.
  void expect_whole(const GroupOf& group_of, const std::string& path = "data",
                    const std::string& dataset = "{}") {
    for (const char* keys : {"seed: 1", "seed: 2", "seed: 3", "seed: 4", "data: {fold: 1/3}",
                             "data: {fold: 2/3}", "data: {fold: 3/3}"}) {
      const SplitPlan sides = plan(fmt::format("{{{}, dataset: {}}}", keys, dataset), path);
      std::set<std::string> trained;
      for (const std::string& name : sides.train.names) trained.insert(group_of(name));
      EXPECT_THAT(sides.val.names, Not(IsEmpty()));
      for (const std::string& name : sides.val.names)
        EXPECT_FALSE(trained.contains(group_of(name))) << name << " with " << keys;
    }
  }
  static GroupOf up_to(const std::string& mark) {
    return [mark](const std::string& name) { return name.substr(0, name.find(mark)); };
  }

  /// It is like no other, unless it is given another's width.
  void add_photo(const std::string& name, int width = 0) {
    scratch.write_image("data/" + name, width != 0 ? width : ++count_, 8);
    const std::string list = name.starts_with("val")    ? "val"
                             : name.starts_with("test") ? "test"
                                                        : "train";
    scratch.write("data/" + list + ".txt", lists_[list] += name + " 1,1,5,5,1\n");
  }
  TestVolume next_volume() {
    return {.value = [offset = ++count_](int x, int /*y*/, int /*z*/) { return x + offset; }};
  }
  void add_labels(const std::string& file) const {
    scratch.write("data/" + file,
                  TestVolume{.value = [](int x, int, int) { return x % 2; }}.nifti());
  }
  /// `patient` has the 12 letters of the name that it replaces.
  void add_series(const std::string& name, const std::string& patient) {
    const TestVolume volume = next_volume();
    for (int z = 0; z < volume.size[2]; ++z) {
      std::string bytes = volume.dicom(z);
      const size_t value = bytes.find(kPatientName);
      bytes.replace(value - 6, 4, std::string("\x20\x00LO", 4)).replace(value, 12, patient);
      scratch.write(fmt::format("data/images/{}/{}.dcm", name, z), bytes);
    }
    add_labels("labels/" + name + ".nii");
  }
  void add_case(const std::string& name) {
    scratch.write("data/imagesTr/" + name + "_0000.nii", next_volume().nifti());
    add_labels("labelsTr/" + name + ".nii");
  }
  void describe_cases(const std::string& more = "") const {
    scratch.write("data/dataset.json", R"({"labels": {"background": 0, "a": 1})" + more + "}");
  }
  static Strings stems(const Subset& subset) {
    Strings all;
    for (const std::string& name : subset.names)
      all.push_back(fs::path(name).stem().string().substr(0, 2));
    return all;
  }

 private:
  int count_ = 20;
  std::map<std::string, std::string> lists_;
};

TEST_F(Belonging, ThePeopleOfAPhotoStayTogetherAlsoInShards) {
  Json file = Json::parse(R"({"categories": [{"id": 1, "name": "person"}]})");
  for (int photo = 0; photo < 6; ++photo) {
    scratch.write_image(fmt::format("data/train/{}.ppm", photo), 24 + photo, 20);
    file["images"].push_back({{"id", photo}, {"file_name", fmt::format("{}.ppm", photo)}});
    for (int person = 0; person < 3; ++person) {
      file["annotations"].push_back({{"image_id", photo},
                                     {"category_id", 1},
                                     {"bbox", {1, 1, 12, 18}},
                                     {"keypoints", std::vector<int>(51, 2)}});
    }
  }
  scratch.write("data/annotations/person_keypoints_train.json", to_text(file));
  expect_whole(up_to("#"));
  pack();
  expect_whole(up_to("#"), "packed");
  EXPECT_EQ(plan("{}", "packed").val.names, plan().val.names);
}

TEST_F(Belonging, ASubjectsSessionsStayTogetherButNotInARunFromBeforeThat) {
  for (int i = 0; i < 10; ++i) add_case(fmt::format("sub-0{}_ses-{}", i / 2, i % 2));
  describe_cases();
  expect_whole(up_to("_ses"));
  EXPECT_EQ(plan().val.size(), 2);
  // A tenth of ten, each a group of its own.
  const Json stored = migrate_with_weights({{"dataset", {{"use", "decathlon"}}}}, "");
  EXPECT_EQ(plan(to_text(stored)).val.size(), 1);
}

TEST_F(Belonging, OneSubjectAloneCannotBeDivided) {
  for (const char* name : {"sub-01_ses-1", "sub-01_ses-2"}) add_case(name);
  describe_cases();
  EXPECT_THAT(refusal([&] { plan(); }), HasSubstr("single sample or group"));
  EXPECT_EQ(plan("data: {group_pattern: 'ses-.'}").val.size(), 1);
}

TEST_F(Belonging, APatientsSeriesStayTogetherAndTheirTagIsNowhere) {
  for (int i = 0; i < 10; ++i)
    add_series(fmt::format("s{}", i), fmt::format("SECRET-ID-0{}", i % 5));
  const auto patient = [](const std::string& name) {
    return std::to_string((name.back() - '0') % 5);
  };
  expect_whole(patient);
  EXPECT_THAT(pack(), Not(HasSubstr("SECRET")));
  const SplitPlan from_source = plan();
  fs::remove_all(scratch / "data");
  expect_whole(patient, "packed");
  EXPECT_EQ(plan("{}", "packed").val.names, from_source.val.names);
  EXPECT_THAT(messages, Each(Not(HasSubstr("SECRET"))));
}

TEST_F(Belonging, ATagThatEveryoneHasIsNoGroup) {
  for (int i = 0; i < 4; ++i) add_series(fmt::format("s{}", i), "SECRET-ID-01");
  EXPECT_EQ(plan().val.size(), 1);
  EXPECT_THAT(messages, ElementsAre(AllOf(HasSubstr("of one patient"), Not(HasSubstr("SECRET")))));
}

TEST_F(Belonging, AThirdPartysGroupsAreKeptAndNeitherTheyNorItsPathsArePacked) {
  fs::create_directories(scratch / "data");
  const auto herd = [](const std::string& name) {
    return std::to_string(std::stoi(fs::path(name).filename()) % 5);
  };
  expect_whole(herd, "data", "{use: herds}");
  EXPECT_THAT(to_text(open("use: herds", scratch / "data")->description()),
              Not(HasSubstr("SECRET")));
  EXPECT_THAT(pack("dataset: {use: herds}"),
              AllOf(Not(HasSubstr("SECRET")), Not(HasSubstr(scratch.path()))));
  expect_whole(herd, "packed");
}

TEST_F(Belonging, FramesAndAugmentedCopiesStayTogether) {
  for (const auto& [form, mark] : {std::pair{"cat{}_jpg.rf.{}f3a.ppm", ".rf."},
                                   {"IMG_{}_MOV-{}_jpg.rf.9c.ppm", "_MOV"},
                                   {"walk{}.mp4/00000{}.ppm", "/"},
                                   {"walk{}_frame_{}.ppm", "_frame"},
                                   {"walk{}/frame{}.ppm", "/"},
                                   {"patient{}_{}.ppm", "_"}}) {
    std::string list;
    for (int i = 0; i < 12; ++i) {
      const std::string name = fmt::format(fmt::runtime(form), i / 3, i % 3);
      scratch.write_image("data/" + name, 20 + i, 8);
      list += name + " 1,1,5,5,1\n";
    }
    scratch.write("data/train.txt", list);
    expect_whole(up_to(mark));
    fs::remove_all(scratch / "data");
  }
}

TEST_F(Belonging, IdenticalFilesStayTogetherAndOthersOfTheirSizeDoNot) {
  for (int i = 0; i < 12; ++i) add_photo(fmt::format("{}_{}.ppm", i / 3, i), 50 + i / 3);
  expect_whole(up_to("_"));
  pack();
  expect_whole(up_to("_"), "packed");
  for (int i = 0; i < 12; ++i) {
    const std::string name = fmt::format("data/{}_{}.ppm", i / 3, i);
    std::string bytes = read_bytes(scratch / name);
    bytes.back() = static_cast<char>(i);
    scratch.write(name, bytes);
  }
  EXPECT_EQ(plan().val.size(), 1);
}

TEST_F(Belonging, OneLargeGroupIsNotWhatIsHeldOut) {
  for (int i = 0; i < 17; ++i) add_photo(fmt::format("walk_frame_{}.ppm", i));
  for (const char* name : {"a.ppm", "b.ppm", "c.ppm"}) add_photo(name);
  for (int seed = 1; seed <= 8; ++seed)
    EXPECT_EQ(plan(fmt::format("seed: {}", seed)).val.size(), 2);
}

TEST_F(Belonging, WhatBelongsWithAGivenValidationOrTestSampleIsNotTrainedOn) {
  for (const char* name : {"a.ppm", "b.ppm", "c.ppm", "d.ppm", "cat_jpg.rf.1.ppm", "dog_mp4-1.ppm",
                           "val/cat_jpg.rf.2.ppm", "val/e.ppm", "test/dog_mp4-2.ppm"}) {
    add_photo(name);
  }
  add_photo("twin.ppm", 90);
  add_photo("val/f.ppm", 90);
  const SplitPlan sides = plan();
  EXPECT_THAT(sides.train.names, ElementsAre("a.ppm", "b.ppm", "c.ppm", "d.ppm"));
  EXPECT_THAT(sides.val.names, SizeIs(3));
  EXPECT_THAT(messages, Contains(HasSubstr("leaving out 2 of the 7 samples of 'train'")));
  EXPECT_EQ(plan("data: {find_groups: false}").train.size(), 7);
}

TEST_F(Belonging, AGivenValidationSplitOfTheSamePatientsGivesWayToAHeldOutOne) {
  for (int i = 0; i < 8; ++i)
    add_photo(fmt::format("{}sub-0{}_ses-{}.ppm", i % 2 == 0 ? "" : "val/", i / 2, i % 2));
  const SplitPlan sides = plan();
  EXPECT_EQ(sides.train.size(), 3);
  EXPECT_THAT(sides.val.names, ElementsAre(HasSubstr("ses-0")));
}

TEST_F(Belonging, AFoldIsTheEntryOfSplitsFinalAlsoInShards) {
  for (const char* name : {"c1", "c2", "c3", "c4"}) add_case(name);
  describe_cases();
  scratch.write("data/splits_final.json", R"([{"train": ["c2", "c3"], "val": ["c1"]},
      {"train": ["c4", "c1", "c3"], "val": ["c2"]}, {"train": ["c1", "c2"], "val": ["c3", "c4"]}])");
  pack("data: {fold: 3/3}");
  for (const char* path : {"data", "packed"}) {
    EXPECT_THAT(stems(plan("{}", path).val), ElementsAre("c1"));
    const SplitPlan second = plan("data: {fold: 2/3}", path);
    EXPECT_THAT(stems(second.train), ElementsAre("c1", "c3", "c4"));
    EXPECT_THAT(stems(second.val), ElementsAre("c2"));
    EXPECT_EQ(
        open_dataset(session, settings("data: {fold: 2/3}", path))->get("val", 0).text("stem"),
        "c2");
    EXPECT_THAT(refusal([&] { plan("data: {fold: 2/5}", path); }),
                HasSubstr("has 3 folds of its own"));
  }
  // A run from before divides the first entry's training cases.
  const SplitPlan stored = plan(
      to_text(migrate_with_weights(yaml("{dataset: {use: decathlon}, data: {fold: 2/2}}"), "")));
  EXPECT_THAT((Strings{stems(stored.train).at(0), stems(stored.val).at(0)}),
              UnorderedElementsAre("c2", "c3"));
}

TEST_F(Belonging, TheValidationListOfADecathlonIsVal) {
  Json lists;
  for (const std::string name : {"c1", "c2", "c3"}) {
    scratch.write("data/imagesTr/" + name + ".nii", next_volume().nifti());
    add_labels("labelsTr/" + name + ".nii");
    lists[name == "c2" ? "validation" : "training"].push_back(
        {{"image", "./imagesTr/" + name + ".nii"}, {"label", "./labelsTr/" + name + ".nii"}});
  }
  describe_cases(fmt::format(R"(, "training": {}, "validation": {})", to_text(lists["training"]),
                             to_text(lists["validation"])));
  const auto expect_lists = [&] {
    const SplitPlan sides = plan();
    EXPECT_THAT(stems(sides.train), ElementsAre("c1", "c3"));
    EXPECT_THAT(stems(sides.val), ElementsAre("c2"));
    EXPECT_THAT(session.take_problems(), IsEmpty());
  };
  expect_lists();
  // As nnU-Net v1 has them.
  for (const std::string name : {"c1", "c2", "c3"})
    fs::rename(scratch / ("data/imagesTr/" + name + ".nii"),
               scratch / ("data/imagesTr/" + name + "_0000.nii"));
  expect_lists();
}

TEST_F(Belonging, NnUnetsTableOfCasesNamesFilesAnywhere) {
  scratch.write("data/images/x.nii", TestVolume{.value = [](int, int, int) { return 7; }}.nifti());
  scratch.write("elsewhere/t2.nii", TestVolume{.value = [](int, int, int) { return 9; }}.nifti());
  add_labels("labels/x.nii");
  const Json table{
      {"one",
       {{"images", {"images/x.nii", scratch / "elsewhere/t2.nii"}}, {"label", "labels/x.nii"}}},
      {"two", {{"images", {"images/x.nii", "gone.nii"}}, {"label", "labels/x.nii"}}}};
  describe_cases(R"(, "channel_names": {"0": "T1", "1": "T2"}, "dataset": )" + to_text(table));
  const auto dataset = open("{}", scratch / "data");
  ASSERT_EQ(dataset->size("train"), 1);
  const Record sample = dataset->get("train", 0);
  EXPECT_EQ(sample.text("stem"), "one");
  EXPECT_THAT(numbers(field(sample, "image").flatten(1).select(1, 0)), Near({7, 9}));
  EXPECT_EQ(session.take_problems().at(0).place, scratch / "data/gone.nii");
}

}  // namespace
}  // namespace toolkit::test
