#include "support/clinic_files.hpp"
#include "support/hub_model_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

class Conformance : public HubModelTest {
 protected:
  /// "COMPONENT: CHECK" of each check with that status, and its detail.
  static std::map<std::string, std::string> with_status(const Outcome& outcome,
                                                        const char* status) {
    std::map<std::string, std::string> found;
    const Json report = outcome.json();
    for (const Json& check : report["checks"]) {
      if (check["status"] == status)
        found[to_display(check["component"]) + ": " + to_display(check["check"])] = check["detail"];
    }
    return found;
  }

  void write_coco(const std::string& file) const {
    scratch.write_image("coco/train/a.jpg");
    const Json person{{"id", 1},
                      {"image_id", 1},
                      {"category_id", 1},
                      {"bbox", {20, 10, 50, 60}},
                      {"keypoints", std::vector(51, 2)}};
    scratch.write(
        "coco/annotations/" + file,
        to_text({{"images", {{{"id", 1}, {"file_name", "a.jpg"}, {"width", 100}, {"height", 80}}}},
                 {"categories", {{{"id", 1}, {"name", "person"}}}},
                 {"annotations", {person}}}));
  }

  /// What a bundled plugin needs beside its file: something to read, or a setting.
  Strings needs_of(const std::string& plugin) const {
    const TestVolume image;
    const TestVolume labels{.value = [](int x, int /*y*/, int /*z*/) { return x % 2; }};
    const auto data = [](const std::string& path) { return Strings{"--data", path}; };
    if (plugin == "integral_l1")
      return {"--plugin", "simplepose", "--set", "codec.integral=sigmoid"};
    if (plugin == "merge_tiles")
      return {"--plugin", "dfine", "--set", "filters.merge_tiles.tile_size=200"};
    if (plugin == "image_reader") return data(scratch.write_image("a.ppm"));
    if (plugin == "video_reader")
      return data(scratch.write(
          "a.y4m", "YUV4MPEG2 W16 H16 F5:1 C420jpeg\nFRAME\n" + std::string(384, 'x')));
    if (plugin == "mindspore")
      return data(TOOLKIT_SOURCE_FOLDER "/tests/parity/mindspore_files/training.ckpt");
    if (plugin == "hugging_face") return data(write_hub_model());
    if (plugin == "nnunet_results") {
      return data(TOOLKIT_SOURCE_FOLDER
                  "/tests/parity/nnunet_results/plain/nnUNetTrainer__nnUNetPlans__3d_fullres");
    }
    if (plugin == "shards")
      return data(TOOLKIT_SOURCE_FOLDER "/tests/fixtures/shards_format_1/masks");
    if (plugin == "alphapose") {
      return data(scratch.write("a.yaml", R"(
DATASET: {TRAIN: {TYPE: Mscoco, ROOT: d, IMG_PREFIX: train, ANN: a.json}}
DATA_PRESET: {TYPE: simple, SIGMA: 2, NUM_JOINTS: 17, IMAGE_SIZE: [256, 192], HEATMAP_SIZE: [64, 48]}
MODEL: {TYPE: FastPose, NUM_LAYERS: 50}
LOSS: {TYPE: MSELoss}
TRAIN: {BATCH_SIZE: 3, END_EPOCH: 6, OPTIMIZER: adam, LR: 0.001, LR_FACTOR: 0.5, LR_STEP: [1, 2]}
)"));
    }
    if (plugin == "volume_io") {
      const clinic::Scan scan;
      scan.write(scratch, "patient/CT");
      scratch.write("patient/RS.dcm", scan.rtstruct({{"a", {{1, clinic::around(0, 0, 2, 2)}}}}));
      return data(scratch.write("a.nii", image.nifti())) +
             data(scratch.write("a.dcm", image.dicom(0))) + data("patient");
    }
    if (plugin == "coco" || plugin == "coco_poses") {
      write_coco(plugin == "coco" ? "instances_train.json" : "person_keypoints_train.json");
      return data("coco");
    }
    const std::string picture = read_bytes(scratch.write_image("picture.ppm", 8, 8));
    const std::map<std::string, std::map<std::string, std::string>> layouts{
        {"decathlon",
         {{"dataset.json",
           R"({"channel_names": {"0": "CT"}, "file_ending": ".nii", "labels": {"background": 0, "a": 1}})"},
          {"imagesTr/a_0000.nii", image.nifti()},
          {"labelsTr/a.nii", labels.nifti()}}},
        {"head_neck", {{"a/img.nrrd", image.nrrd()}, {"a/structures/Chiasm.nrrd", labels.nrrd()}}},
        {"volume_masks", {{"images/a.nii", image.nifti()}, {"labels/a.nii", labels.nifti()}}},
        {"image_masks",
         {{"images/a.ppm", picture}, {"masks/a.pgm", "P5\n8 8\n255\n" + std::string(64, '\xFF')}}},
        {"label_images",
         {{"images/a.ppm", picture},
          {"instances/a.pgm", "P5\n8 8\n255\n" + std::string(64, '\x01')}}},
        {"labelme",
         {{"a.ppm", picture},
          {"a.json",
           R"({"imagePath": "a.ppm", "shapes": [{"label": "a", "points": [[1, 1], [6, 2], [3, 7]]}]})"}}},
        {"text_boxes", {{"a.ppm", picture}, {"train.txt", "a.ppm 1,1,6,6,1\n"}}},
        {"yolo",
         {{"images/train/a.ppm", picture},
          {"labels/train/a.txt", "0 0.5 0.5 0.5 0.5\n"},
          {"data.yaml", "train: images/train\nnames: [a]\n"}}},
        {"voc",
         {{"JPEGImages/a.jpg", picture},
          {"Annotations/a.xml",
           "<annotation><filename>a.jpg</filename><size><width>8</width><height>8</height></"
           "size><object><name>a</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>6</"
           "ymax></bndbox></object></annotation>"}}}};
    if (plugin == "mot" || plugin == "mot_scores" || plugin == "mot_results" ||
        plugin == "byte_track") {
      scratch.write_image("walk/img1/1.ppm");
      scratch.write("walk/gt/gt.txt", "1,1,20,10,50,60,1,1,1\n");
      return plugin == "mot"
                 ? data("walk")
                 : data("walk") + Strings{"--plugin", "ssd_resnet34",
                                          "--set",    "input_size=64",
                                          "--set",    "filters.byte_track.use=byte_track"};
    }
    if (!layouts.contains(plugin)) return {};
    for (const auto& [name, contents] : layouts.at(plugin)) scratch.write("data/" + name, contents);
    return data("data");
  }

  const fs::path fixtures = TOOLKIT_FIXTURE_FOLDER;
};

class BundledPlugin : public Conformance, public ::testing::WithParamInterface<std::string> {};

Strings bundled_plugins() {
  Strings names;
  for (const fs::path& file : fs::directory_iterator(TOOLKIT_PLUGIN_FOLDER))
    names.push_back(file.stem());
  std::ranges::sort(names);
  return names;
}

TEST_P(BundledPlugin, PassesEveryCheck) {
  const std::string file = TOOLKIT_PLUGIN_FOLDER "/" + GetParam() + ".so";
  const Outcome outcome = run("plugins", Strings{"check", file, "--json"} + needs_of(GetParam()),
                              {"TOOLKIT_PLUGIN_PATH="});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  auto skipped = with_status(outcome, "skipped");
  // Its gradient is AlphaPose's, which is not the true one.
  EXPECT_EQ(skipped.erase("loss integral_l1: gradients"), GetParam() == "integral_l1" ? 1 : 0);
  // As upstream, these detach boxes and targets that depend on the weights.
  for (const std::string name : {"dfine", "rfdetr"}) {
    EXPECT_EQ(skipped.erase("model " + name + ": gradients"), GetParam() == name ? 1 : 0);
    EXPECT_EQ(skipped.erase("loss " + name + "_loss: gradients"),
              GetParam() == name + "_loss" ? 1 : 0);
  }
  EXPECT_THAT(skipped, IsEmpty());
  EXPECT_THAT(with_status(outcome, "failed"), IsEmpty());
  EXPECT_GE(with_status(outcome, "passed").size(), 7);
}
INSTANTIATE_TEST_SUITE_P(Conformance, BundledPlugin, ::testing::ValuesIn(bundled_plugins()),
                         [](const auto& each) { return each.param; });

TEST_F(Conformance, EachFaultFailsItsOwnCheckAndTheRestStillRun) {
  const Outcome outcome = run("plugins", {"check", fixtures / "apart/faulty.so", "--plugin", "tiny",
                                          "--timeout", "10", "--json"});
  EXPECT_EQ(outcome.status, 2);
  const std::map<std::string, std::string> expected{
      {"transform leaks_tensor: handles", "it leaks tensors: 1 in one use"},
      {"transform leaks_record: handles", "it leaks records: 1 in one use"},
      {"transform own_random: determinism", "two runs with one seed differ in record 0's point"},
      {"transform own_random: threads", "at once"},
      {"transform not_deterministic: determinism", "its manifest calls it deterministic"},
      {"transform counts: determinism", "depends on the calls that came before"},
      {"transform counts: threads", "at once"},
      {"transform shares_scratch: threads", "on 4 threads at once"},
      {"transform crashes: running", "it crashed (Segmentation fault)"},
      {"transform exits: running", "it ended the process, with the status 0"},
      {"transform hangs: running", "it did not finish within 10 s"},
      {"transform fragile: options", "with count=0, which its manifest allows"},
      {"loss wrong_gradient: gradients", "but finite differences give"},
      {"model cuts_gradient: gradients", "but finite differences give"},
      {"model hides_state: saving", "after saving and loading, its 'estimate' differs"},
      {"model wrong_shape: running", ""},
      {": exit", "it crashed (Aborted)"},
      {"reader careless: bad_input", "index 9 of 0"}};
  auto failed = with_status(outcome, "failed");
  for (const auto& [check, detail] : expected) {
    ASSERT_TRUE(failed.contains(check)) << check;
    EXPECT_THAT(failed[check], HasSubstr(detail)) << check;
    failed.erase(check);
  }
  EXPECT_THAT(failed, IsEmpty());
  EXPECT_TRUE(with_status(outcome, "passed").contains("transform sound: threads"));
  EXPECT_THAT(with_status(outcome, "skipped")["reader careless: running"],
              HasSubstr("--data PATH"));
  EXPECT_EQ(outcome.json()["passed"], false);
}

TEST_F(Conformance, APluginThatDoesNotLoadFailsWithTheCause) {
  for (const auto& [name, check, cause] :
       {std::tuple("newer_major", ": manifest", "needs plugin ABI 2.0"),
        {"no_manifest", ": manifest", "no .toolkit.manifest section"},
        {"no_entry", ": symbols", "does not export tk_plugin_entry"},
        {"undefined_symbol", "model undefined_symbol: loading", "tk_nowhere"},
        {"crashing_entry", "model crashing_entry: loading", "it crashed"},
        {"null_function", "model null_function: running", "lacks a function"},
        {"throwing_create", ": symbols", "it also exports"},
        {"throwing_create", "model throwing_create: running", "thrown across"}}) {
    const Outcome outcome = run(
        "plugins", {"check", fmt::format(TOOLKIT_FIXTURE_FOLDER "/broken/{}.so", name), "--json"});
    EXPECT_EQ(outcome.status, 2) << name;
    EXPECT_THAT(with_status(outcome, "failed")[check], HasSubstr(cause)) << name;
  }
  scratch.write("text.so", "no library");
  EXPECT_THAT(error_of("plugins", {"check", "text.so"}), HasSubstr("not a shared library"));
  EXPECT_THAT(error_of("plugins", {"check", "absent.so"}), HasSubstr("no such file"));
  EXPECT_THAT(error_of("plugins", {"list", "--timeout", "3"}), HasSubstr("does not go with list"));
}

TEST_F(Conformance, TheDoctorNamesWhatIsShadowedAndWhatDoesNotLoad) {
  const Json healthy = succeed("plugins", {"doctor", "--json"}, {"TOOLKIT_PLUGIN_PATH="}).json();
  EXPECT_EQ(healthy["loadable"], bundled_plugins().size());
  EXPECT_THAT(healthy["shadowed"], IsEmpty());
  EXPECT_TRUE(fs::exists(healthy["libtorch"]["library"].get<std::string>()));
  EXPECT_EQ(healthy["libtorch"]["cuda"], is_cuda_build());
  EXPECT_GE(healthy["devices"]["cpu"]["cores"], 1);

  std::string flip = read_bytes(TOOLKIT_PLUGIN_FOLDER "/flip.so");
  scratch.write("mine/copy.so", flip);
  // The plugin's own name comes first in its manifest, and the component's stays.
  scratch.write("mine/renamed.so", flip.replace(flip.find("name: flip\n"), 10, "name: flop"));
  const Outcome outcome =
      run("plugins", {"doctor", "--plugin-path", "mine", "--plugin-path", fixtures / "broken"});
  EXPECT_EQ(outcome.status, 2);
  const std::string mine = fs::canonical(scratch / "mine");
  EXPECT_THAT(
      outcome.out,
      AllOf(HasSubstr(mine + " (2 in use)"), HasSubstr("plugin flip: " + mine + "/copy.so hides "),
            HasSubstr("transform flip: " + mine + "/copy.so hides " + mine + "/renamed.so"),
            HasSubstr("crashing_entry.so: it crashed (Segmentation fault)"),
            HasSubstr("newer_minor.so: it needs plugin ABI 1.99"),
            HasSubstr("undefined_symbol.so: it does not load"), Not(HasSubstr("tiny.so"))));
}

TEST_F(Conformance, ANewProjectNeedsAKindAPlainNameAndAnEmptyPlace) {
  EXPECT_THAT(error_of("plugins", {"new", "modle", "a"}), HasSubstr("did you mean 'model'"));
  EXPECT_THAT(error_of("plugins", {"new", "shared", "a"}), HasSubstr("no kind"));
  for (const char* name : {"My-Net", "../up", "2d", "null", ""})
    EXPECT_THAT(error_of("plugins", {"new", "model", name}), HasSubstr("cannot name a plugin"));
  EXPECT_THAT(listing("."), IsEmpty());
  scratch.write("mine/mine.cpp", "my work");
  EXPECT_THAT(error_of("plugins", {"new", "loss", "mine"}), HasSubstr("mine exists already"));
  EXPECT_EQ(read("mine/mine.cpp"), "my work");
  EXPECT_THAT(succeed("plugins", {"new", "transform", "flip", "--out", "a b/c"}).err,
              HasSubstr("one will hide the other"));
  EXPECT_THAT(listing("a b/c"), ElementsAre(".gitignore", "CMakeLists.txt", "README.md", "flip.cpp",
                                            "manifest.yaml"));
}

}  // namespace
}  // namespace toolkit::test
