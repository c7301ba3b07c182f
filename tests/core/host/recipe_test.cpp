#include "host/base/yaml.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Recipes : public HostTest {
 protected:
  Recipe ssd(const std::string& changes) const { return recipe("ssd_resnet34", changes); }
  std::string why_not(const std::string& changes) const {
    return refusal([&] { ssd(changes); });
  }
  static Strings transforms(const Recipe& recipe) {
    Strings names;
    for (const Json& entry : recipe.entries("transforms")) names.push_back(entry["use"]);
    return names;
  }
};

TEST_F(Recipes, SsdOnRealDataHasThePublishedSettings) {
  const Recipe resolved = ssd("data: {path: /data}");
  const Json expected = yaml(
      "{input_size: [300, 300], backbone: 'hf:timm/resnet34.a1_in1k', seed: 1, train.epochs: 500,"
      " train.batch_size: 32, optimizer.lr: 0.05, optimizer.momentum: 0.9, optimizer.weight_decay: "
      "4e-5,"
      " schedule.warmup_epochs: 2, schedule.warmup_lr: 0.001, schedule.final_fraction: 0.001,"
      " loss.alpha: 0.75, loss.gamma: 2, codec.score_threshold: 0.01, codec.nms_iou: 0.6,"
      " codec.max_detections: 100, checkpoint.every: 10, checkpoint.keep: 20}");
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(resolved.at(key), value) << key;
  EXPECT_THAT(transforms(resolved),
              ElementsAre("ssd_crop", "resize", "flip", "color_jitter", "normalize"));
}

TEST_F(Recipes, SmallRunDefaultsNeverOverrideTheUser) {
  const Recipe resolved = ssd("{train: {epochs: 77}, backbone: mine.safetensors}");
  EXPECT_EQ(resolved.text("dataset.use"), "synthetic_boxes");
  EXPECT_EQ(resolved.at("train.epochs"), 77);
  EXPECT_EQ(resolved.text("backbone"), "mine.safetensors");
}

TEST_F(Recipes, WholeWeightsSpareTheDefaultBackboneButNotAChosenOne) {
  EXPECT_EQ(ssd("{data: {path: /d}, weights: /w}").text("backbone"), "none");
  EXPECT_EQ(ssd("{data: {path: /d}, weights: /w, backbone: /b}").text("backbone"), "/b");
}

TEST_F(Recipes, AnUnknownKeyIsRefusedWithTheNearestOne) {
  EXPECT_THAT(why_not("optimizer: {momentun: 1}"),
              HasSubstr("'optimizer.momentun'; did you mean 'optimizer.momentum'"));
  EXPECT_THAT(why_not("epochs: 1"), HasSubstr("did you mean 'train.epochs'"));
  EXPECT_THAT(why_not("optimiser: {lr: 1}"), HasSubstr("did you mean 'optimizer.lr'"));
  EXPECT_THAT(why_not("codec: {minscale: 1}"), HasSubstr("did you mean 'codec.min_scale'"));
  EXPECT_THAT(why_not("model: {min_scale: 1}"), HasSubstr("did you mean 'codec.min_scale'"));
  EXPECT_THAT(why_not("loss: {use: sd_loss}"), HasSubstr("did you mean 'ssd_loss'"));
  EXPECT_THAT(why_not("train.epochs: 1"), HasSubstr("nest its parts"));
  EXPECT_THAT(why_not("train: 1"), HasSubstr("is a group of keys"));
}

TEST_F(Recipes, ValuesAreCheckedForTypeRangeAndChoice) {
  EXPECT_THAT(why_not("train: {epochs: 1.5}"),
              HasSubstr("train.epochs must be a whole number, not '1.5'"));
  EXPECT_THAT(why_not("train: {batch_size: 0}"), HasSubstr("at least 1"));
  EXPECT_THAT(why_not("loss: {alpha: 2}"), HasSubstr("loss.alpha must be at most 1"));
  EXPECT_THAT(why_not("optimizer: {lr: nan}"), HasSubstr("must be a number"));
  EXPECT_THAT(why_not("optimizer: {name: lion}"), HasSubstr("one of sgd, adam, adamw, rmsprop"));
  EXPECT_THAT(why_not("optimizer: {lr: }"), HasSubstr("optimizer.lr has no value"));
  EXPECT_THAT(why_not("eval: {enabled: maybe}"), HasSubstr("true or false"));
}

TEST_F(Recipes, TextFromACommandLineIsParsedAsTheOptionsType) {
  const Recipe resolved =
      ssd("{input_size: '64, 96', codec: {classes: '[a b, 1]'}, train: {drop_last: 'False'}, seed: "
          "'007'}");
  EXPECT_EQ(resolved.at("input_size"), yaml("[64, 96]"));
  EXPECT_EQ(resolved.at("codec.classes"), yaml("[a b, '1']"));
  EXPECT_EQ(resolved.at("train.drop_last"), false);
  EXPECT_EQ(resolved.at("seed"), 7);
}

TEST_F(Recipes, TransformsCanBeRemovedPlacedAndReplaced) {
  const Recipe resolved =
      ssd("transforms: {crop: off, jitter: {before: resize}, color: {use: flip}}");
  EXPECT_THAT(transforms(resolved), ElementsAre("jitter", "resize", "flip", "flip", "normalize"));
  EXPECT_EQ(resolved.text("transforms.color.when"), "train");
  EXPECT_THAT(why_not("transforms: {jitter: {before: nothing}}"), HasSubstr("must be one of crop"));
}

TEST_F(Recipes, AResolvedRecipeReadsBackUnchanged) {
  const Recipe resolved =
      ssd("{transforms: {crop: off, jitter: {before: resize}}, optimizer: {lr: 1.234567890123e-7},"
          " data: {classes: ['1', 'true', 'null', 'a: b', '#x', '1.50', 'é', 'a,b']}}");
  EXPECT_EQ(ssd(to_yaml(resolved.tree())).tree(), resolved.tree());
}

TEST_F(Recipes, EveryShippedRecipeResolves) {
  int count = 0;
  for (const fs::path& file : fs::directory_iterator(TOOLKIT_SOURCE_FOLDER "/data/recipes")) {
    Json tree = yaml(read_text(file));
    tree["data"]["path"] = "/data";
    // One that names no plugin is for every SSD.
    Strings plugins = registry.plugins_with_recipes();
    std::erase_if(plugins, [&](const std::string& name) {
      return tree.contains("plugin") ? tree["plugin"] != name : !name.starts_with("ssd_");
    });
    EXPECT_THAT(plugins, Not(IsEmpty())) << file;
    for (const std::string& plugin : plugins)
      EXPECT_NO_THROW(Recipe::for_plugin(plugin, tree, registry)) << file << plugin;
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Settings, TwoSpellingsMayAgreeButNotConflict) {
  EXPECT_NO_THROW(to_tree({{"a.b", "0.10", "--x"}, {"a.b", "1e-1", "--y"}}));
  EXPECT_THAT(refusal([] { to_tree({{"a.b", "1", "--x 1"}, {"a.b", "2", "--y 2"}}); }),
              HasSubstr("'--x 1' and '--y 2' disagree about a.b"));
}

TEST(Yaml, ErrorsNameTheLine) {
  EXPECT_THAT(refusal([] { parse_yaml("a: 1\nb: 2\na: 3", "r.yaml"); }),
              HasSubstr("r.yaml:3: not valid YAML: 'a' is given twice"));
  EXPECT_THAT(refusal([] { parse_yaml("a: 1\nb: c: d", "r.yaml"); }), HasSubstr("r.yaml:2"));
  EXPECT_THAT(refusal([] { parse_yaml("&a [*a]", "r.yaml"); }), HasSubstr("nested too deeply"));
}

TEST(Yaml, TabsThatIndentAreNamedAndMapsMerge) {
  EXPECT_EQ(parse_yaml("a:\t1\t\n", "r.yaml"), Json::parse(R"({"a": 1})"));
  for (const char* text : {"a:\n\tb: 1\n\tc: 2\n", "a:\n\t- 1\n\t- 2\n", "a:\n\tb:\n\t\tc: 1\n"})
    EXPECT_THAT(refusal([&] { parse_yaml(text, "r.yaml"); }), HasSubstr("line 2 has a tab"));
  EXPECT_THAT(refusal([] { parse_yaml("a:\n  b:\n\tc: 1", "r.yaml"); }),
              HasSubstr("line 3 has a tab"));
  EXPECT_EQ(parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "r.yaml")["b"],
            Json::parse(R"({"y": 3, "x": 1})"));
}

TEST(Manifests, MistakesAreNamed) {
  const auto why_not = [](const std::string& text) {
    return refusal([&] { parse_manifest(text); });
  };
  const std::string start = "{name: a, version: 1, abi: '1.0', ";
  EXPECT_THAT(why_not("{name: a, version: 1, abi: 1.0}"), HasSubstr("in quotes"));
  EXPECT_THAT(why_not("{version: 1, abi: '1.0'}"), HasSubstr("lacks a 'name'"));
  EXPECT_THAT(why_not(start + "component: []}"), HasSubstr("did you mean 'components'"));
  EXPECT_THAT(why_not(start + "components: [{kind: net, name: a}]}"),
              HasSubstr("unknown kind 'net'"));
  EXPECT_THAT(
      why_not(
          start +
          "components: [{kind: loss, name: a, options: {x: {type: int, default: 1, min: 2}}}]}"),
      HasSubstr("the default of option 'x' must be at least 2"));
  EXPECT_THAT(why_not(start + "summary: [1]}"), HasSubstr("wrong type"));
}

TEST(Text, DurationsAndEncodings) {
  EXPECT_EQ(parse_duration("1h30m"), 5400);
  EXPECT_EQ(parse_duration("0.5"), 0.5);
  EXPECT_EQ(parse_duration("30 minutes"), std::nullopt);
  EXPECT_EQ(decode_text(std::string{'\xFF', '\xFE', '\xE9', 0, 'a', 0}), "éa");
  EXPECT_EQ(decode_text(std::string{'\xFE', '\xFF', 0, '\xE9'}), "é");
  EXPECT_EQ(decode_text("\xEF\xBB\xBFx"), "x");
}

}  // namespace
}  // namespace toolkit::test
