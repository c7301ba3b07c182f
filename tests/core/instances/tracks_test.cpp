// Tracking and its scores, against the figures that tests/parity/tracks.py writes.
#include <ATen/ops/stack.h>

#include "host/infer/outputs.hpp"
#include "host/infer/prediction_options.hpp"
#include "support/dataset_test.hpp"
#include "support/object_masks.hpp"

namespace toolkit::test {
namespace {

class Tracks : public Datasets {
 protected:
  static std::vector<Numbers> rows_of(const std::string& text) {
    std::vector<Numbers> rows;
    for (const std::string& line : split(std::string(trim(text)), '\n')) {
      Numbers& row = rows.emplace_back();
      for (const std::string& word : split(line, ',')) row.push_back(std::stod(word));
    }
    return rows;
  }

  static Record found(const Numbers& corners, const Numbers& scores, const Numbers& labels = {}) {
    Record record =
        boxes_sample(1, 1, corners, labels.empty() ? Numbers(scores.size(), 0) : labels);
    record.fields.erase(record.fields.begin());
    record.set({"scores", tensor(scores, {std::ssize(scores)}), TK_ROLE_PER_OBJECT});
    return record;
  }

  /// Writes out/tracks/NAME.txt from detections in MOT's text, whose scores are out of `top`.
  void track(const std::string& name, const std::string& detections, double top = 1) {
    const Filter filter(session, yaml("use: byte_track"), Json::object());
    Outputs outputs(session, {{{"use", "mot"}}}, Json::object(), scratch / "out");
    source.texts["video"] = name + ".mp4";
    const std::vector<Numbers> rows = rows_of(detections);
    for (int frame = 1; frame <= rows.back()[0]; ++frame) {
      Numbers corners;
      Numbers scores;
      for (const Numbers& row : rows) {
        if (row[0] != frame) continue;
        corners.insert(corners.end(), {row[2], row[3], row[2] + row[4], row[3] + row[5]});
        scores.push_back(std::min(row[6] / top, 1.0));
      }
      outputs.write(source, filter.apply(source, found(corners, scores)));
    }
    outputs.finish();
  }

  Json score(const std::string& truth, const std::string& tracks) const {
    return metric.score_files(scratch.write("gt.txt", truth), scratch.write("tracks.txt", tracks));
  }
  static void expect_figures(const Json& results, const Json& expected) {
    for (const auto& [name, value] : expected.items())
      EXPECT_NEAR(results.at(name), value, 1e-9) << name;
  }

  Json golden = Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/tracks.json"));
  Metric metric{session, yaml("use: mot"), Json::object()};
  Record source = boxes_sample(640, 640, {}, {});
  const Numbers square{100, 100, 150, 150};
};

TEST_F(Tracks, ScoresEqualTrackEvalsWithMot17sDistractors) {
  expect_figures(score(golden["truth"], golden["tracks"]), golden["figures"]);
}

TEST_F(Tracks, ScoresOfRealSequencesEqualTrackEvals) {
  SKIP_WITHOUT_REAL_DATA();
  for (const std::string name : {"TUD-Campus", "TUD-Stadtmitte"}) {
    std::map<double, int> places;
    std::string text;
    for (const Numbers& row : rows_of(read_text(real_data("tracking/" + name + "/det/det.txt"))))
      text += fmt::format("{},{},{},{},{},{}\n", row[0], ++places[row[0]], row[2], row[3], row[4],
                          row[5]);
    scratch.write("ranked/" + name + ".txt", text);
  }
  expect_figures(metric.score_files(real_data("tracking"), scratch / "ranked"),
                 golden["real"]["ranked"]);
}

TEST_F(Tracks, TheTrackerGivesTheBoxesOfAPublishedByteTrack) {
  track("crowd", golden["detections"]);
  const Json agreement = score(golden["tracks"], read_text(scratch / "out/tracks/crowd.txt"));
  EXPECT_EQ(agreement["IDF1"], 1);
  EXPECT_GT(agreement["MOTP"], 0.999);
}

TEST_F(Tracks, OnRealDetectionsTheTrackerIsWithinAPointOfAPublishedByteTrack) {
  SKIP_WITHOUT_REAL_DATA();
  source = boxes_sample(640, 480, {}, {});
  for (const std::string name : {"TUD-Campus", "TUD-Stadtmitte"})
    track(name, read_text(real_data("tracking/" + name + "/det/det.txt")), 50);
  const Json results = metric.score_files(real_data("tracking"), scratch / "out/tracks");
  for (const char* name : {"MOTA", "IDF1"})
    EXPECT_NEAR(results[name], golden["real"]["tracked"][name], 0.01) << name;
}

TEST_F(Tracks, AnIdLastsThroughDoubtAndBriefLossButNotIntoAnotherClassOrVideo) {
  // The threshold is low, as that of a detector that was trained briefly may be.
  const Filter filter(session, yaml("{use: byte_track, score_threshold: 0.2}"), Json::object());
  source.texts = {{"video", "a.mp4"}, {"frame_rate", "3"}};
  const auto ids = [&](const Record& prediction) {
    return numbers(filter.apply(source, prediction), "track_ids");
  };
  const auto lose = [&](int frames) {
    for (int i = 0; i < frames; ++i) EXPECT_THAT(filter.apply(source, {}).fields, IsEmpty());
  };
  EXPECT_THAT(ids(found(square, {0.4})), ElementsAre(1));
  EXPECT_THAT(ids(found(square, {0.05})), ElementsAre(1));
  EXPECT_THAT(ids(found(square, {0.03})), IsEmpty());
  lose(2);
  EXPECT_THAT(ids(found(square, {0.25})), ElementsAre(1));
  EXPECT_THAT(ids(found(square, {0.4}, {1})), IsEmpty());
  EXPECT_THAT(ids(found(square, {0.4}, {1})), ElementsAre(2));
  lose(4);
  EXPECT_THAT(ids(found(square, {0.4}, {1})), IsEmpty());
  EXPECT_THAT(ids(found(square, {0.4}, {1})), ElementsAre(3));
  source.texts["video"] = "b.mp4";
  EXPECT_THAT(ids(found(square, {0.4}, {1})), ElementsAre(1));
}

TEST_F(Tracks, MasksAndPosesStayWithTheirTracks) {
  const Filter filter(session, yaml("use: byte_track"), Json::object());
  const at::Tensor planes = at::stack({disc(60, 90, 20, 20, 10), disc(60, 90, 60, 30, 15)});
  for (const at::Tensor& order : {planes, planes.flip(0)}) {
    Record prediction = masks_sample(order);
    const Record tracked = filter.apply(source, prediction);
    EXPECT_THAT(numbers(tracked, "track_ids"), ElementsAre(1, 2));
    EXPECT_TRUE(dense_masks(tracked).equal(planes));
  }
  const Filter of_poses(session, yaml("use: byte_track"), Json::object());
  const Record pose{{{"keypoints", tensor({120, 130, 0.1}, {1, 1, 3}), TK_ROLE_KEYPOINTS},
                     {"boxes", tensor(square, {1, 4}), TK_ROLE_BOXES},
                     {"scores", tensor({0.1}, {1}), TK_ROLE_PER_OBJECT}},
                    {}};
  EXPECT_THAT(numbers(of_poses.apply(source, pose), "track_ids"), ElementsAre(1));
}

TEST_F(Tracks, TheCodecReportsWhatMayContinueATrack) {
  const Recipe tracking = with_prediction_options(
      recipe("dfine", "{filters: {byte_track: {}}, predict: {score_threshold: 0.25}}"), {},
      registry);
  EXPECT_NEAR(tracking.get<double>("codec.score_threshold"), 0.05, 1e-12);
  EXPECT_EQ(with_prediction_options(recipe("dfine"), {}, registry).at("codec.score_threshold"),
            0.5);
}

TEST_F(Tracks, FilesAreReadAsPeopleSaveThemOrRefusedWithTheLine) {
  const std::string truth = "1,1,10,10,20,20,1,-1,-1,-1\n2,1,11,10,20,20,1,-1,-1,-1\n";
  for (const char* tracks :
       {"frame,id,x,y,w,h\r\n2,5,11,10,20,20\r\n1.0, 5, 10, 10, 20, 20,\r\n\r\n",
        "1 5  10 10 20 20 0.5\n2\t5\t11\t10\t20\t20", "1;5;10;10;20;20\n2;5;11;10;20;20"})
    EXPECT_EQ(score(truth, tracks)["MOTA"], 1) << tracks;
  EXPECT_EQ(score(truth, "")["FN"], 2);
  for (const auto& [tracks, fault] :
       {std::pair{"\n1,5,10,10,20", "tracks.txt:2: it has 5 numbers"},
        {"1,-1,10,10,20,20", "its id is -1"},
        {"0,5,10,10,20,20", "its frame is 0"},
        {"1;5;10,5;10;20;20", "'10,5' is not a number"},
        {"1,5,1,1,2,2\n1,5,3,3,2,2", "tracks.txt:2: frame 1 has the id 5 twice"}})
    EXPECT_THAT(refusal([&, text = tracks] { score(truth, text); }), HasSubstr(fault));
}

TEST_F(Tracks, ADatasetsFramesComeInOrderAndScoreAsTheirFilesDo) {
  for (const char* frame : {"1", "2", "10"})
    scratch.write_image(fmt::format("val/walk/img1/frame{}.ppm", frame));
  scratch.write("val/walk/gt/labels.txt", "cat\ndog\n");
  scratch.write("val/walk/gt/gt.txt",
                "1,7,10,10,20,20,1,2,1\n2,7,10,10,20,20,1,2,1\n3,7,90,10,20,20,1,2,1\n");
  open();
  EXPECT_EQ(dataset->name("val", 2), "val/walk/img1/frame10.ppm");
  EXPECT_THAT(classes(), ElementsAre("dog"));
  EXPECT_THAT(numbers(get(2, "val"), "boxes"), Near({90, 10, 100, 30}));
  std::vector<Record> tallies;
  for (int64_t i = 0; i < 3; ++i) {
    Record prediction = get(i, "val");
    prediction.set({"track_ids", tensor({i == 0 ? 1.0 : 2.0}, {1}, at::kLong), TK_ROLE_PER_OBJECT});
    tallies.push_back(metric.tally(get(i, "val"), prediction));
  }
  expect_figures(metric.summarize(tallies),
                 {{"MOTA", 2.0 / 3}, {"IDF1", 2.0 / 3}, {"IDSW", 1}, {"AssA", 5.0 / 9}});
  scratch.write("val/walk/gt/gt.txt", "4,7,10,10,20,20,1,2,1\n");
  EXPECT_THAT(refusal([&] { open(); }), HasSubstr("boxes in frame 4, but img1/ has 3 images"));
}

}  // namespace
}  // namespace toolkit::test
