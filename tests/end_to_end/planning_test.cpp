// The rules of planning, whatever numbers the planners choose.
#include "host/base/yaml.hpp"
#include "support/hub_model_test.hpp"

namespace toolkit::test {
namespace {

class Planning : public HubModelTest {
 protected:
  /// Six images to train on, one of them without objects, and two to validate on.
  void write_boxes(const std::string& folder = "boxes", int side = 96, int object = 48) const {
    std::map<std::string, std::string> lists;
    for (int i = 0; i < 8; ++i) {
      scratch.write_image(fmt::format("{}/{}.ppm", folder, i), side + i, side);
      const int corner = (side - object) / 2;
      lists[i < 6 ? "train" : "val"] += i == 3 ? "3.ppm\n"
                                               : fmt::format("{0}.ppm {1},{1},{2},{2},{3}\n", i,
                                                             corner, corner + object, 1 + i % 2);
    }
    for (const auto& [name, lines] : lists) scratch.write(folder + "/" + name + ".txt", lines);
    scratch.write(folder + "/classes.txt", "cat\ndog\n");
  }
  void write_masks() const {
    for (int i = 0; i < 5; ++i) {
      scratch.write_image(fmt::format("masks/images/{}.ppm", i), 64 + i, 64);
      const size_t half = (64 + static_cast<size_t>(i)) * 32;
      scratch.write(fmt::format("masks/masks/{}.pgm", i), fmt::format("P5\n{} 64\n255\n", 64 + i) +
                                                              std::string(half, '\xFF') +
                                                              std::string(half, '\0'));
    }
  }

  Json config(const std::string& flags, const Strings& variables = {}) const {
    return parse_yaml(succeed("train", words("--print-config " + flags), variables).out, "it");
  }
  Json plan(const std::string& flags, const Strings& variables = {}) const {
    return succeed("data", words("plan --json " + flags), variables).json();
  }
  Json stored_recipe(const std::string& file) const {
    return Json::parse(header(file)["__metadata__"]["toolkit.recipe"].get<std::string>());
  }
  static Strings lines_with(const std::string& text, const std::string& part) {
    Strings lines = split(text, '\n');
    std::erase_if(lines, [&](const std::string& it) { return it.find(part) == std::string::npos; });
    return lines;
  }
};

TEST_F(Planning, BoxesAloneTrainADetectorAsThePlanShowedWithItsReasons) {
  write_boxes();
  const Json shown = plan("boxes");
  EXPECT_EQ(shown["plugin"], "dfine");
  EXPECT_EQ(plan("boxes"), shown);
  EXPECT_THAT(listing(""), ElementsAre("boxes"));
  const std::string said = succeed("data", words("plan boxes")).out;
  const Outcome trained = train("--data boxes --max-steps 1", "run");
  for (const char* key :
       {"plugin", "input_size", "train.batch_size", "optimizer", "train.epochs"}) {
    const Strings lines = lines_with(said, fmt::format("Planned {}: ", key));
    ASSERT_THAT(lines, ElementsAre(HasSubstr(shown["reasons"].at(key).get<std::string>()))) << key;
    EXPECT_THAT(trained.err, HasSubstr(lines[0]));
    EXPECT_THAT(read("run/config.yaml"), HasSubstr("# " + lines[0]));
  }
  const Json recipe = stored_recipe("run/last.safetensors");
  for (const char* key : {"model", "input_size", "optimizer", "schedule", "transforms", "phases"})
    EXPECT_EQ(recipe[key], shown["recipe"][key]) << key;
  EXPECT_EQ(losses("run").size(), 1);
}

TEST_F(Planning, AGpuGetsMixedPrecisionUnlessTheUserHasChosen) {
  write_boxes();
  write_masks();
  for (const std::string data : {"boxes", "masks"}) {
    const Json planned = config("--data " + data, with_mock)["precision"];
    EXPECT_EQ(planned["amp"], true);
    EXPECT_EQ(planned["type"], "bfloat16");
  }
  EXPECT_EQ(config("--data masks --device cpu", with_mock)["precision"]["amp"], false);
  EXPECT_EQ(config("--data masks --set precision.amp=false", with_mock)["precision"]["amp"], false);
}

TEST_F(Planning, BinaryMasksAloneTrainPraNet) {
  write_masks();
  const Json shown = plan("masks");
  EXPECT_EQ(shown["plugin"], "pranet");
  EXPECT_EQ(shown["input_size"], Json::array({64, 64}));
  train("--data masks --max-steps 1 --no-eval", "run");
  EXPECT_EQ(stored_recipe("run/last.safetensors")["optimizer"], shown["recipe"]["optimizer"]);
  EXPECT_EQ(losses("run").size(), 1);
}

TEST_F(Planning, WhatTheUserGivesIsKept) {
  write_boxes();
  write_masks();
  for (const std::string data : {"boxes", "boxes --plugin ssd_resnet34", "masks"}) {
    SCOPED_TRACE(data);
    const Json tree = config(
        "--lr 0.0123 --epochs 7 --batch-size 3 --backbone none --set "
        "input_size=160,128 --set transforms.color.contrast=0.07 --data " +
        data);
    EXPECT_EQ(tree["optimizer"]["lr"], 0.0123);
    EXPECT_EQ(tree["train"]["epochs"], 7);
    EXPECT_EQ(tree["train"]["epoch_samples"], 0);
    EXPECT_EQ(tree["train"]["patience"], 0);
    EXPECT_EQ(tree["train"]["batch_size"], 3);
    EXPECT_EQ(tree["backbone"], "none");
    EXPECT_EQ(tree["input_size"], Json::array({160, 128}));
    EXPECT_EQ(tree["transforms"]["color"]["contrast"], 0.07);
    for (const Json& phase : tree["phases"]) EXPECT_LT(phase["after"], 7);
  }
  EXPECT_FALSE(plan("boxes --set train.epochs=7")["reasons"].contains("train.epochs"));
}

TEST_F(Planning, AUsersRateOptimiserOrCropGoesWithThePluginsOwnSettings) {
  write_boxes();
  const std::string ssd = "--plugin ssd_resnet34 --data boxes ";
  for (const std::string flag : {"--lr 0.02", "--set optimizer.name=adam"})
    EXPECT_EQ(config(ssd + flag)["optimizer"], config(ssd + flag + " --no-plan")["optimizer"]);

  const Json planned = config(ssd)["transforms"];
  EXPECT_TRUE(member(planned, "mosaic").is_object());
  EXPECT_TRUE(member(planned, "crop").is_null());
  const Json cropped = config(ssd + "--set transforms.crop.min_side=0.7")["transforms"];
  EXPECT_EQ(cropped["crop"]["min_side"], 0.7);
  EXPECT_TRUE(member(cropped, "mosaic").is_null());
  const Json plain = config(ssd + "--set transforms.mosaic=off");
  EXPECT_TRUE(member(plain["transforms"], "mosaic").is_null());
  EXPECT_THAT(to_text(plain["phases"]), Not(HasSubstr("mosaic")));
}

TEST_F(Planning, ThePlanIsMadeAroundAUsersLetterboxAndPhase) {
  write_boxes();
  const Json tree =
      config("--data boxes --set transforms.resize.letterbox=true --set phases.plain.after=5");
  EXPECT_EQ(tree["transforms"]["mosaic"]["letterbox"], true);
  EXPECT_EQ(tree["phases"]["plain"]["after"], 5);
  EXPECT_EQ(tree["phases"]["plain"]["transforms"]["mosaic"]["chance"], 0);
}

TEST_F(Planning, AUsersWeightsChooseThePluginAndKeepTheirNetwork) {
  write_boxes();
  write_hub_model();
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  const Json tuned = config("--data boxes --weights model", online(hub));
  EXPECT_EQ(tuned["plugin"], "dfine");
  EXPECT_EQ(fs::path(to_display(tuned["weights"])).filename(), "model");
  EXPECT_EQ(tuned["model"]["encoder_width"], 32);
  EXPECT_THAT(hub.requests(), IsEmpty());

  train(
      "--plugin ssd_mobilenet_v2 --set input_size=64 --set dataset.size=64 --set dataset.train=2 "
      "--set codec.min_scale=0.3 --max-steps 0 --no-eval",
      "ssd");
  const Json anchored = config("--data boxes --weights ssd");
  EXPECT_EQ(anchored["plugin"], "ssd_mobilenet_v2");
  EXPECT_EQ(anchored["input_size"], Json::array({64}));
  EXPECT_EQ(anchored["codec"]["min_scale"], 0.3);
  EXPECT_THAT(anchored["codec"]["scales"], IsEmpty());
}

TEST_F(Planning, TheDefaultWeightsComeFromTheHubAndAreLoaded) {
  write_boxes();
  write_hub_model();
  const HttpServer hub([&](const HttpRequest& request) { return hub_answer(request); });
  const Outcome outcome = train("--data boxes --max-steps 0", "run", online(hub));
  EXPECT_THAT(outcome.err,
              AllOf(Not(HasSubstr("other weights")), Not(HasSubstr("sets otherwise"))));
  EXPECT_THAT(to_display(stored_recipe("run/last.safetensors")["weights"]),
              AllOf(::testing::StartsWith("hf:"), HasSubstr("dfine")));
  const Values published = model_values("untrained");
  const Values loaded = model_values("run");
  const auto same = std::ranges::count_if(
      published, [&](const auto& entry) { return loaded.at(entry.first) == entry.second; });
  EXPECT_GT(same, std::ssize(published) * 9 / 10);
  // The run needs the hub no more.
  succeed("train", words("--resume run --max-steps 1"));
}

TEST_F(Planning, WeightsThatCannotBeHadCostOneLineAndTheNextBestAreTaken) {
  write_boxes();
  write_hub_model();
  const std::string offline = succeed("data", words("plan boxes")).out;
  EXPECT_THAT(lines_with(offline, "cannot get hf:"), ElementsAre(HasSubstr("HF_HUB_OFFLINE")));
  const Json bare = plan("boxes")["recipe"];
  EXPECT_TRUE(member(bare, "weights").is_null());
  EXPECT_EQ(bare["backbone"], "none");

  const HttpServer hub([&](const HttpRequest& request) {
    return request.path.starts_with("/timm/") ? hub_answer(request) : HttpServer::response(403, "");
  });
  EXPECT_THAT(lines_with(succeed("data", words("plan boxes"), online(hub)).out, "cannot get hf:"),
              ElementsAre(AllOf(HasSubstr("dfine"), HasSubstr("403"))));
  EXPECT_THAT(to_display(plan("boxes", online(hub))["recipe"]["backbone"]),
              ::testing::StartsWith("hf:timm/"));

  // The user's own are never replaced.
  EXPECT_THAT(error_of("train", words("--data boxes --weights hf:a/b")),
              HasSubstr("cannot get hf:a/b"));
  EXPECT_THAT(error_of("train", words("--data boxes --backbone hf:a/resnet18")),
              HasSubstr("hf:a/resnet18"));
}

TEST_F(Planning, AnSsdsAnchorsFollowTheSizeOfTheBoxes) {
  const std::string ssd = "--plugin ssd_resnet34 --set input_size=320 --data ";
  for (const int object : {32, 128}) {
    write_boxes("boxes", 320, object);
    const std::vector<double> scales = config(ssd + "boxes")["codec"]["scales"];
    ASSERT_EQ(scales.size(), 6);
    EXPECT_TRUE(std::ranges::is_sorted(scales));
    EXPECT_NEAR(std::log2(scales[0] * 320 / object), 0, 0.5) << object;
  }
  EXPECT_THAT(config(ssd + "boxes --set codec.min_scale=0.1")["codec"]["scales"], IsEmpty());
  EXPECT_EQ(plan("boxes --plugin ssd300"), plan("boxes --plugin ssd_mobilenet_v2"));
}

TEST_F(Planning, SmallerObjectsAndALongerBudgetGetALargerInput) {
  write_boxes("small", 640, 12);
  write_boxes("large", 640, 300);
  const auto side = [&](const std::string& flags) -> int { return plan(flags)["input_size"][0]; };
  const int unhurried = side("small --budget 10d");
  EXPECT_LE(unhurried, 640);
  EXPECT_LT(side("large --budget 10d"), unhurried);
  EXPECT_LT(side("small --budget 1s"), unhurried);
}

TEST_F(Planning, TinyObjectsInLargeImagesAreTrainedOnAndSoughtInTiles) {
  write_boxes("tiny", 1100, 12);
  write_boxes("large", 1100, 300);
  const auto tile_of = [](const Json& recipe) {
    return member(member(member(recipe, "filters"), "merge_tiles"), "tile_size");
  };
  EXPECT_EQ(tile_of(plan("large --budget 1m")["recipe"]), nullptr);
  EXPECT_EQ(tile_of(config("--data large --tile 500")), 500);
  EXPECT_FALSE(config("--data tiny --budget 1m --tile 0")["transforms"].contains("tile_crop"));
  for (const char* plugin : {"dfine", "ssd_resnet34"}) {
    const Json recipe = plan(fmt::format("tiny --budget 1m --plugin {}", plugin))["recipe"];
    EXPECT_GE(12 * recipe["input_size"][0].get<double>() / tile_of(recipe).get<double>(), 8);
    EXPECT_EQ(recipe["transforms"]["tile_crop"]["size"], tile_of(recipe));
    Strings order = names_of(recipe["transforms"]);
    std::erase(order, "crop");
    EXPECT_THAT(Strings(order.begin(), order.begin() + 3),
                ElementsAre("tile_crop", "mosaic", "resize"));
  }
  train("--data tiny --tile 500 --set input_size=64 --max-steps 1", "run");
  EXPECT_EQ(tile_of(stored_recipe("run/best.safetensors")), 500);
}

TEST_F(Planning, ARecipeAScriptsFlagAndNoPlanKeepThePluginsOwnSettings) {
  write_boxes();
  scratch.write("seed.yaml", "plugin: ssd_resnet34");
  scratch.write("layer.yaml", "seed: 3");
  const std::string ssd = "--plugin ssd_resnet34 ";
  const auto settings = [](const Json& tree) {
    Json some;
    for (const char* key : {"input_size", "codec", "optimizer", "schedule", "train", "ema"})
      some[key] = tree[key];
    return some;
  };
  const Json own = settings(config(ssd + "--data absent"));
  EXPECT_EQ(own["optimizer"]["lr"], 0.05);
  for (const std::string& flags : Strings{"--config seed.yaml --data boxes",
                                          ssd + "--data_url boxes", ssd + "--data boxes --no-plan"})
    EXPECT_EQ(settings(config(flags)), own) << flags;
  EXPECT_EQ(settings(plan("boxes --config seed.yaml")["recipe"]), own);

  const Json planned = settings(config(ssd + "--data boxes"));
  EXPECT_NE(planned, own);
  EXPECT_EQ(settings(config(ssd + "--data boxes --config layer.yaml")), planned);
  EXPECT_EQ(settings(config("--config seed.yaml --data boxes --set plan=true")), planned);
  EXPECT_THAT(error_of("train", words("--data boxes --no-plan")), HasSubstr("--plugin NAME"));
}

TEST_F(Planning, KeypointsInAnyLayoutArePlannedAsPoses) {
  for (const std::string name : {"a", "b", "c"}) {
    scratch.write_image("yolo/images/" + name + ".jpg");
    scratch.write("yolo/labels/" + name + ".txt", "0 .5 .5 .2 .2 .5 .5 2\n");
  }
  scratch.write("yolo/data.yaml", "train: images\nnames: [cat]\nkpt_shape: [1, 3]\n");
  fs::create_symlink(TOOLKIT_SOURCE_FOLDER "/tests/cases/joint_order/data", scratch / "coco");
  scratch.write("roboflow/train/_annotations.coco.json",
                read("coco/annotations/person_keypoints_train.json"));
  fs::copy(scratch / "coco/train", scratch / "roboflow/train");
  scratch.write("mixed/annotations/instances_train.json",
                read("coco/annotations/person_keypoints_train.json"));
  fs::copy(scratch / "coco/train", scratch / "mixed/train");
  for (const std::string data : {"coco", "yolo", "roboflow", "mixed"}) {
    const Json shown = plan(data);
    EXPECT_EQ(shown["recipe"]["codec"]["use"], "heatmaps") << data;
    EXPECT_EQ(shown["recipe"]["dataset"]["use"], "coco_poses") << data;
  }
  scratch.write("nose.yaml", "names: [nose]");
  train("--data yolo --set dataset.skeleton=nose.yaml --max-steps 1 --set input_size=32", "run");
  EXPECT_EQ(losses("run").size(), 1);
  EXPECT_EQ(losses("run/detector").size(), 1);
  for (const std::string plugin : {"fastpose", "fastpose_duc", "hrnet", "simplepose", "vitpose"}) {
    const Json shown = plan("coco --plugin " + plugin);
    EXPECT_EQ(shown["plugin"], plugin);
    EXPECT_TRUE(shown["reasons"].contains("input_size")) << plugin;
    EXPECT_TRUE(member(shown["recipe"]["phases"], "dpg").is_null()) << plugin;
  }
  // Their boxes still train a detector that is asked for.
  EXPECT_THAT(error_of("data", words("plan yolo --dataset yolo")), HasSubstr("has keypoints too"));
  EXPECT_TRUE(plan("yolo --plugin dfine")["reasons"].contains("input_size"));
  EXPECT_FALSE(exists("runs"));
}

TEST_F(Planning, BadDataIsNamedOnceAndMayBeSkipped) {
  EXPECT_THAT(error_of("train", words("--data absent")), HasSubstr("absent: no such file"));
  EXPECT_THAT(error_of("data", words("plan absent")), HasSubstr("absent: no such file"));
  write_boxes();
  scratch.write("boxes/train.txt", read("boxes/train.txt") + "7.ppm 60,10,10,70,1\n");
  scratch.write("boxes/1.ppm", "no image");
  const std::string flags = "--data boxes --weights " + write_hub_model() + " --max-steps 2";
  EXPECT_THAT(error_of("train", words(flags)),
              AllOf(HasSubstr("train.txt:7"), HasSubstr("--skip-bad")));
  EXPECT_EQ(lines_with(train(flags + " --skip-bad", "run").err, "train.txt:7").size(), 1);
}

TEST_F(Planning, APlannedRunWithMosaicsResumesExactlyAndIsNotPlannedAgain) {
  write_boxes();
  const std::string flags =
      "--data boxes --epochs 4 --batch-size 3 --threads 1 --log-every 1 --set "
      "transforms.mosaic.chance=1 --weights " +
      write_hub_model();
  // Only the unbroken run is timed, by steps that it takes back.
  expect_exact_resume(flags, 3);
  EXPECT_THAT(read("unbroken/train.log"), AllOf(HasSubstr("Expected time"), HasSubstr("Phase '")));
  EXPECT_EQ(read("broken/config.yaml"), read("unbroken/config.yaml"));

  EXPECT_THAT(train("--config unbroken/config.yaml", "again").err, Not(HasSubstr("Planned")));
  EXPECT_EQ(losses("again"), losses("unbroken"));
  EXPECT_THAT(succeed("train", words("--resume again --data boxes")).err,
              Not(HasSubstr("Planned")));
}

TEST_F(Planning, TheChosenThresholdIsStoredAndPredictedWithUnlessTheUserGivesOne) {
  write_boxes("boxes", 96, 88);  // The largest anchors find these without any training.
  const std::string flags =
      "--plugin ssd_mobilenet_v2 --backbone none --data boxes --set input_size=64 --threads 1 "
      "--set model.class_prior=0.2 --max-steps 2";
  const Json result = train(flags + " --json", "run").json();
  const double chosen = stored_recipe("run/best.safetensors")["predict"]["score_threshold"];
  const double usual = stored_recipe("run/last.safetensors")["predict"]["score_threshold"];
  const auto scores = [&](const std::string& more) {
    succeed("predict", words("--checkpoint run boxes/6.ppm boxes/7.ppm --out found " + more));
    std::vector<double> all;
    for (const Json& box : Json::parse(read("found/predictions.json"))) all.push_back(box["score"]);
    return all;
  };
  const std::vector<double> found = scores("");
  ASSERT_FALSE(found.empty());
  EXPECT_EQ(found, scores(fmt::format("--score-threshold {}", chosen)));
  EXPECT_NE(found, scores(fmt::format("--score-threshold {}", usual)));
  EXPECT_THAT(scores("--set codec.score_threshold=1"), IsEmpty());
  // Scoring still sees the doubtful boxes.
  EXPECT_EQ(succeed("eval", words("--checkpoint run --json --threads 1")).json()["metrics"]["AP"],
            result["metrics"]["AP"]);

  train(flags + " --set predict.score_threshold=0.9", "given");
  EXPECT_EQ(stored_recipe("given/best.safetensors")["predict"]["score_threshold"], 0.9);
}

}  // namespace
}  // namespace toolkit::test
