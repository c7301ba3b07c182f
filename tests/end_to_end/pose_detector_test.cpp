// Where a pose network's boxes come from: a pretrained detector, or one that its run trains.
#include <set>

#include "host/base/yaml.hpp"
#include "support/hub_model_test.hpp"
#include "support/pose_data.hpp"
#include "toolkit/embed.hpp"

namespace toolkit::test {
namespace {

class PoseDetectors : public HubModelTest {
 protected:
  /// Untrained weights, as `out`, for COCO's joints under that class.
  void train_body(const std::string& name, const std::string& out, const std::string& more = "") {
    Json file{{"categories", {{{"id", 1}, {"name", name}}}}};
    for (int id = 1; id <= 3; ++id) {
      scratch.write_image(fmt::format("{}/images/{}.jpg", name, id), 100 + id, 80);
      file["images"].push_back({{"id", id}, {"file_name", fmt::format("{}.jpg", id)}});
      file["annotations"].push_back({{"image_id", id},
                                     {"category_id", 1},
                                     {"bbox", {20, 10, 40, 50}},
                                     {"keypoints", std::vector(51, 30)}});
    }
    scratch.write(name + "/annotations/person_keypoints_train.json", to_text(file));
    train(fmt::format("{}--max-steps 0 --data {} {}", kTinyPoseNetwork, name, more), out);
  }
  /// A hub's detector, which knows people.
  void write_people_finder() const {
    write_hub_model();
    Json config = Json::parse(read("model/config.json"));
    config["id2label"]["1"] = "person";
    scratch.write("model/config.json", to_text(config));
  }

  /// Leaves tiny weights in the cache, as those that the detector's planner asks for.
  void write_fish_and_weights() const {
    write_fish(scratch, "fish");
    write_hub_model();
    const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
    succeed("data", words("plan fish --plugin dfine"), online(hub));
  }

  Outcome predict(const std::string& flags, const Strings& variables = {}) const {
    return succeed("predict", words("photo.jpg --out found --threads 1 --checkpoint " + flags),
                   variables);
  }
  Json boxes_found() const {
    Json boxes = Json::array();
    for (const Json& pose : Json::parse(read("found/alphapose-results.json")))
      boxes.push_back(pose["box"]);
    return boxes;
  }
  bool took_whole_image() const {
    const Json boxes = boxes_found();
    return boxes.size() == 1 && std::abs(boxes[0][2].get<double>() - 100) < 0.01 &&
           std::abs(boxes[0][3].get<double>() - 80) < 0.01;
  }
  Json config(const std::string& run) const { return parse_yaml(read(run + "/config.yaml"), run); }
  std::set<std::string> files_on(const std::string& side, const std::string& run) const {
    std::set<std::string> files;
    for (const std::string& name : Json::parse(read(run + "/split.json"))[side].get<Strings>())
      files.insert(name.substr(0, name.find('#')));
    return files;
  }

  const std::string photo = scratch.write_image("photo.jpg");
  const std::string fish = std::string(kTinyPoseNetwork) + "--data fish --epochs 2 ";
};

TEST_F(PoseDetectors, PeopleAreFoundByTheFirstPretrainedDetectorThatCanBeHad) {
  write_people_finder();
  train_body("Person", "run");
  EXPECT_FALSE(exists("run/detector"));
  predict("run --detector model --score-threshold 0");
  const Json expected = boxes_found();
  ASSERT_GT(expected.size(), 1);

  const HttpServer hub([&](const HttpRequest& request) {
    return request.path.starts_with("/ustc") ? HttpServer::response(403, "") : hub_answer(request);
  });
  EXPECT_THAT(predict("run --score-threshold 0", online(hub)).err,
              HasSubstr("Finding boxes with hf:facebook/detr-resnet-50 instead; cannot get "
                        "hf:ustc-community/dfine-small-coco"));
  EXPECT_EQ(boxes_found(), expected);
  predict("run --score-threshold 0");  // Offline, from the cache.
  EXPECT_EQ(boxes_found(), expected);
  predict("run --detector hf:own/finder --score-threshold 0", online(hub));
  EXPECT_EQ(boxes_found(), expected);

  EXPECT_THAT(predict("run --score-threshold 0.99").err, HasSubstr("add --detector none"));
  EXPECT_THAT(boxes_found(), IsEmpty());
  predict("run --detector none");
  EXPECT_TRUE(took_whole_image());

  const auto scores = [&](const std::string& flags) {
    return succeed("eval", words("--checkpoint run --json " + flags)).json()["metrics"];
  };
  EXPECT_FALSE(scores("").contains("det_AP"));
  EXPECT_TRUE(scores("--detector auto").contains("det_AP"));
}

TEST_F(PoseDetectors, WithoutAnyDetectorCroppedImagesStillWork) {
  train_body("person", "run");
  EXPECT_THAT(predict("run").err, HasSubstr("images must be cropped to one object"));
  EXPECT_TRUE(took_whole_image());
  EXPECT_THAT(error_of("predict", words("--checkpoint run photo.jpg --detector auto")),
              HasSubstr("HF_HUB_OFFLINE"));
}

TEST_F(PoseDetectors, NothingIsFetchedForOtherObjectsOrBecauseAStoredRecipeNamesIt) {
  write_people_finder();
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  train_body("monkey", "monkeys", "--detector none");
  scratch.write("hand.yaml", "names: [wrist, thumb]");
  scratch.write("hands/data.yaml", "train: images\nnames: [person]\nkpt_shape: [2, 3]\n");
  scratch.write("hands/labels/a.txt", "0 .5 .5 .4 .4 .4 .4 2 .6 .6 2\n");
  scratch.write_image("hands/images/a.jpg");
  train(std::string(kTinyPoseNetwork) +
            "--data hands --no-plan --set data.val_split=none --set dataset.skeleton=hand.yaml "
            "--max-steps 0",
        "hand_run");
  train_body("person", "earlier", "--set detector.by_default=false");
  for (const char* run : {"monkeys", "hand_run", "earlier"}) {
    predict(run, online(hub));
    EXPECT_TRUE(took_whole_image()) << run;
  }
  EXPECT_THAT(error_of("predict", words("--checkpoint monkeys photo.jpg --detector auto")),
              HasSubstr("no pretrained detector is known"));

  // As if it came from another machine.
  const Strings stranger = online(hub) + Strings{"HOME=" + scratch / "elsewhere"};
  succeed("train", words("--resume earlier --max-steps 0"));
  succeed("train",
          words("--config earlier/config.yaml --no-eval --detector hf:own/finder --max-steps 0 "
                "--out named"));
  for (const char* flags : {"--resume named", "--config named/config.yaml"}) {
    EXPECT_THAT(run("train", words(flags) + words("--data person --max-steps 0"), stranger).err,
                HasSubstr("hf:own/finder, which you have not given before"));
  }
  predict("named", stranger);
  EXPECT_THAT(hub.requests(), IsEmpty());

  predict("monkeys --detector auto --set detector.class=dog --score-threshold 0", online(hub));
  EXPECT_GT(boxes_found().size(), 1);
}

TEST_F(PoseDetectors, OneCommandTrainsBothNetworksOnTheSameImagesAndTheRunIsUsedWhole) {
  write_fish_and_weights();
  const Json result = train(fish + "--set data.val_fraction=0.3 --json", "run").json();
  EXPECT_EQ(result["finished"], true);
  EXPECT_EQ(result["detector"]["best"], "run/detector/best.safetensors");
  EXPECT_EQ(config("run/detector")["train"]["epochs"], 2);
  ASSERT_FALSE(files_on("val", "run").empty());
  EXPECT_EQ(files_on("val", "run/detector"), files_on("val", "run"));
  // The detector also learns from the four images without fish.
  EXPECT_EQ(files_on("train", "run/detector").size(), files_on("train", "run").size() + 4);

  fs::rename(scratch / "run", scratch / "moved");
  succeed("predict",
          words("--checkpoint moved/detector photo.jpg --score-threshold 0 --out boxes"));
  const Json boxes = Json::parse(read("boxes/predictions.json"));
  ASSERT_GT(boxes.size(), 1);
  predict("moved/best.safetensors --score-threshold 0");
  EXPECT_EQ(boxes_found().size(), boxes.size());
  const Json scores = succeed("eval", words("--checkpoint moved --json")).json();
  EXPECT_TRUE(scores["metrics"].contains("det_AP"));
  EXPECT_THAT(succeed("export", words("--checkpoint moved --out pose.onnx")).err,
              HasSubstr("toolkit-export --checkpoint moved/detector"));

  const std::string pixels = read("photo.jpg").substr(read("photo.jpg").find("255\n") + 4);
  const tk::Network network(
      {.checkpoint = scratch / "moved", .settings = {"predict.score_threshold=0"}});
  const tk::Prediction found = network.predict(tk::Input::rgb(pixels.data(), 100, 80));
  EXPECT_EQ(found.shape("keypoints")[0], std::ssize(boxes));

  fs::copy(scratch / "moved/best.safetensors", scratch / "alone.safetensors");
  EXPECT_THAT(error_of("predict", words("--checkpoint alone.safetensors photo.jpg")),
              HasSubstr("it goes with a detector of its own"));
  predict("alone.safetensors --detector none");
  EXPECT_TRUE(took_whole_image());
}

TEST_F(PoseDetectors, BothNetworksResumeExactlyWhereverTheRunWasStopped) {
  write_fish_and_weights();
  train(fish, "unbroken");
  EXPECT_EQ(train(fish + "--max-steps 1 --json", "broken").json()["finished"], false);
  EXPECT_EQ(losses("broken/detector").size(), 1);
  train("--resume broken", "copy");
  EXPECT_EQ(losses("copy/detector").size(), losses("unbroken/detector").size());
  train(fish + "--max-time 0.001s", "early");
  EXPECT_FALSE(exists("early/detector"));
  for (const char* run : {"broken", "early"}) succeed("train", {"--resume", run});
  for (const std::string run : {"broken", "copy", "early"}) {
    for (const std::string file : {"/last.safetensors", "/detector/last.safetensors"})
      EXPECT_TRUE(tensor_bytes(run + file) == tensor_bytes("unbroken" + file)) << run << file;
  }
}

TEST_F(PoseDetectors, TheBudgetIsSharedAndTheDetectorsPartOutlastsTheCommand) {
  write_fish_and_weights();
  const Json plan = succeed("data", words("plan fish --budget 40m --json")).json();
  EXPECT_EQ(plan["recipe"]["detector"]["budget"], 1200);
  EXPECT_EQ(plan["recipe"]["train"]["epochs"], 20);  // One for each of its minutes.
  EXPECT_EQ(plan["detector"]["recipe"]["train"]["epochs"], 20);
  EXPECT_EQ(plan["detector"]["plugin"], "dfine");
  EXPECT_THAT(error_of("train", words(fish + "--budget 1m --set detector.budget=60")),
              HasSubstr("less than the whole --budget"));

  train(fish + "--budget 1h --max-steps 0", "run");
  fs::remove_all(scratch / "run/detector");
  succeed("train", words("--resume run --max-steps 0"));
  EXPECT_GT(config("run/detector")["train"]["epoch_samples"], 100);
}

TEST_F(PoseDetectors, TheFirstOfSeveralRanksTrainsTheDetector) {
  write_fish_and_weights();
  train(fish + "--nproc 2 --max-steps 1", "run");
  EXPECT_EQ(losses("run/detector").size(), 1);
}

TEST_F(PoseDetectors, WhatWouldStopTheDetectorShowsBeforeAnyTraining) {
  write_fish(scratch, "fish");
  EXPECT_THAT(error_of("train", words(std::string(kTinyPoseNetwork) +
                                      "--data fish --out run --set detector.plugin=absent")),
              HasSubstr("absent"));
  EXPECT_FALSE(exists("run"));
  scratch.write("run/detector/config.yaml", "");
  EXPECT_THAT(error_of("train", words(fish + "--out run")), HasSubstr("holds another run"));
  EXPECT_FALSE(exists("run/config.yaml"));

  succeed("data", words("pack fish --plugin hrnet --out packed"));
  EXPECT_THAT(succeed("data", words("plan packed")).out, HasSubstr("pass one with --detector"));
}

}  // namespace
}  // namespace toolkit::test
