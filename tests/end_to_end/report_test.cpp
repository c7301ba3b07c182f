#include <regex>

#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class Reports : public ScalingTest {
 protected:
  /// What stands between each `open` and the next `close`, outside the scripts.
  Strings found_in(const std::string& file, const std::string& open,
                   const std::string& close) const {
    std::string page = read(file);
    page.resize(page.find("<script>"));
    Strings all;
    for (size_t at = page.find(open); at != std::string::npos; at = page.find(open, at)) {
      at += open.size();
      all.push_back(page.substr(at, page.find(close, at) - at));
    }
    return all;
  }

  Json chart(const std::string& file, const std::string& title) const {
    for (const std::string& text : found_in(file, "data-chart=\"", "\"")) {
      const Json one = Json::parse(std::regex_replace(text, std::regex("&#34;"), "\""));
      if (one["title"] != title) continue;
      Json lines;
      for (const Json& line : one["lines"]) lines[line[0].get<std::string>()] = line[1];
      return lines;
    }
    return nullptr;
  }

  std::vector<Strings> rows(const std::string& file) const {
    std::vector<Strings> all;
    for (const std::string& line : split(trim(read(file)), '\n')) all.push_back(split(line, ','));
    return all;
  }
};

TEST_F(Reports, EachTaskHasItsCurvesTablesAndPictures) {
  const std::map<std::string, std::string> own{{"ssd_resnet34", "Confusion matrix"},
                                               {"pranet", "The threshold"},
                                               {"unet_pipe", "Each class"},
                                               {"fastpose", "Each joint"}};
  for (const auto& [plugin, heading] : own) {
    SCOPED_TRACE(plugin);
    const Outcome trained = train(small_run(plugin) + "--batch-size 4 --max-steps 2", plugin);
    EXPECT_THAT(trained.err, Not(HasSubstr("report lacks")));
    const std::string page = plugin + "/report.html";
    EXPECT_THAT(found_in(page, "<h3>", "<"),
                AllOf(Contains("Loss"), Contains("Validation scores"), Contains("Learning rate"),
                      Contains(HasSubstr(heading)), Contains("Splits")));
    // Every JPEG file starts so.
    EXPECT_THAT(found_in(page, "src=\"", "\""),
                AllOf(::testing::SizeIs(5),
                      ::testing::Each(::testing::StartsWith("data:image/jpeg;base64,/9j/"))));
    EXPECT_THAT(found_in(page, "<pre>", "</pre>").back(), HasSubstr("plugin: " + plugin));
  }
}

TEST_F(Reports, TheCurvesAreTheLogsWithoutTheStepsThatAKillRepeats) {
  run("train", words("--plugin tiny --out run"), {"TINY_SIGNAL=9 6 train"});
  EXPECT_EQ(chart("run/report.html", "Loss")["training"].size(), 3);
  succeed("train", words("--resume run"));
  ASSERT_EQ(losses("run").size(), 11);

  train("--plugin tiny", "unbroken");
  Json expected;
  for (const Json& line : events("unbroken", "step"))
    expected["training"].push_back({line["step"], line["loss"]});
  for (const Json& line : events("unbroken", "eval"))
    expected["validation"].push_back({line["step"], line["metrics"]["loss"]});
  EXPECT_EQ(chart("run/report.html", "Loss"), expected);

  train("--plugin tiny --no-eval", "unscored");
  EXPECT_EQ(chart("unscored/report.html", "Loss")["training"], expected["training"]);
  train("--plugin tiny --set log.report=false", "without");
  EXPECT_FALSE(exists("without/report.html"));
}

TEST_F(Reports, ThePicturesAreOfTheExtremeRowsOfTheTableOnAnyNumberOfRanks) {
  train(
      "--plugin unet_pipe --set model.n_feat=4 --set model.depth=2 --set dataset.size=16 --set "
      "dataset.val=13 --set dataset.train=40 --batch-size 2 --threads 1 --lr 0.01 --epochs 6 "
      "--eval-every 0 --nproc 2",
      "run");
  const Json scores =
      succeed("eval", words("--checkpoint run --threads 1 --json --report --out scored")).json();
  std::vector<Strings> table = rows("scored/samples.csv");
  ASSERT_EQ(table.size(), 14);
  EXPECT_THAT(Strings(table[0].begin(), table[0].begin() + 5),
              ElementsAre("name", "width", "height", "depth", "dice"));
  table.erase(table.begin());
  std::ranges::sort(table, {}, [](const Strings& row) { return std::stod(row[4]); });
  Strings captions;
  for (const size_t rank : {0, 1, 2, 3, 12, 11, 10, 9})
    captions.push_back(fmt::format("dice {:.3f} · {}", std::stod(table[rank][4]), table[rank][0]));
  EXPECT_EQ(found_in("scored/report.html", "<figcaption>", "<"), captions);
  EXPECT_EQ(found_in("run/report.html", "<figcaption>", "<"), captions);
  EXPECT_THAT(
      read("scored/report.html"),
      HasSubstr(fmt::format("<dt>dice</dt><dd>{:.3f}<", scores["metrics"]["dice"].get<double>())));
  EXPECT_EQ(chart("scored/report.html", "Loss"), chart("run/report.html", "Loss"));
}

TEST_F(Reports, EvalWritesItWhereItIsTold) {
  train("--plugin tiny", "run");
  for (const std::string place : {"", "folder", "deep/mine.html"})
    succeed("eval", words("--checkpoint run --report " + place));
  EXPECT_THAT(listing("."), ElementsAre("deep", "folder", "report.html", "run", "samples.csv"));
  EXPECT_THAT(listing("folder"), ElementsAre("report.html", "samples.csv"));
  EXPECT_THAT(listing("deep"), ElementsAre("mine.html", "mine.samples.csv"));
  succeed("eval", words("--checkpoint run --report folder"));
  scratch.write("own/samples.csv", "the user's");
  for (const std::string place : {"run", "own"})
    EXPECT_THAT(error_of("eval", words("--checkpoint run --report " + place)),
                HasSubstr("would replace it"));
  EXPECT_THAT(error_of("eval", words("--checkpoint run --report samples.csv/x")),
              HasSubstr("samples.csv"));
}

TEST_F(Reports, AMetricThatFailsItsReviewDoesNotStopTheRun) {
  EXPECT_THAT(train("--plugin tiny --set metrics.sullen={}", "run").err,
              AllOf(HasSubstr("warning: the report lacks a part: metric 'sullen'"),
                    HasSubstr("Finished 9 steps")));
  EXPECT_THAT(read("run/report.html"), HasSubstr("<dt>count</dt>"));
}

TEST_F(Reports, NamesStayText) {
  const std::string label = "</script><img src=x onerror=alert(1)>\"&";
  const std::string name = "=1+2,\"<b>.png";
  scratch.write_image("data/" + name);
  const Json annotations{
      {"images", {{{"id", 1}, {"file_name", name}, {"width", 100}, {"height", 80}}}},
      {"categories", {{{"id", 1}, {"name", label}}}},
      {"annotations", {{{"image_id", 1}, {"category_id", 1}, {"bbox", {5, 5, 60, 60}}}}}};
  scratch.write("data/train.json", to_text(annotations));
  train(
      "--plugin ssd_resnet34 --data data/train.json --backbone none --set input_size=64 "
      "--batch-size 1 --set data.val_split=none --max-steps 0",
      "run");
  succeed("eval", words("--checkpoint run --report"));

  std::string page = read("report.html");
  page.resize(page.find("<script>"));
  EXPECT_THAT(
      page,
      AllOf(Not(HasSubstr("<img src=x")), Not(HasSubstr("</script")), Not(HasSubstr("<b>")),
            HasSubstr("<th>&#60;/script&#62;&#60;img src=x onerror=alert(1)&#62;&#34;&#38;</th>"),
            HasSubstr("=1+2,&#34;&#60;b&#62;.png</figcaption>")));
  EXPECT_THAT(read("samples.csv"), HasSubstr("\n\"'=1+2,\"\"<b>.png\",100,80,"));
}

}  // namespace
}  // namespace toolkit::test
