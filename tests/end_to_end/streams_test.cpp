// Frames from a server on loopback, from a video and from a folder.
#include <csignal>

#include "support/hub_model_test.hpp"

namespace toolkit::test {
namespace {

class Streams : public HubModelTest {
 protected:
  static std::vector<Json> lines_of(const std::string& text) {
    std::vector<Json> lines;
    for (const std::string& line : split(std::string(trim(text)), '\n'))
      lines.push_back(Json::parse(line));
    return lines;
  }

  std::string video(const std::string& options) const {
    scratch.shell("ffmpeg -nostdin -y -v error -f lavfi -i testsrc=size=96x64:rate=25 " + options +
                  " clip");
    return read("clip");
  }

  const Strings predicting{"--checkpoint", write_hub_model(), "--threads", "1", "--score-threshold",
                           "0.001"};
};

TEST_F(Streams, ARecordingLosesNoFrameAndGivesTheResultsOfItsFile) {
  const std::string bytes = video("-frames:v 12 -f matroska");
  const HttpServer server([&](const HttpRequest&) { return HttpServer::response(200, "", bytes); });
  const std::vector<Json> lines =
      lines_of(succeed("predict", predicting + Strings{server.url() + "/a"}).out);
  EXPECT_FALSE(exists("runs"));
  ASSERT_EQ(lines.size(), 12);
  EXPECT_EQ(lines[11]["frame"], 11);
  EXPECT_NEAR(lines[11]["time"], 11 / 25.0, 1e-3);
  EXPECT_EQ(lines[11]["dropped"], 0);
  succeed("predict", predicting + Strings{scratch.write("clip.mkv", bytes), "--out", "out"});
  const Json last = Json::parse(read("out/predictions.json")).back();
  EXPECT_NEAR(lines[11]["scores"].back(), last["score"], 1e-4);
  EXPECT_NEAR(lines[11]["boxes"].back()[0], last["bbox"][0], 0.01);
  EXPECT_EQ(lines[11]["classes"].back(), last["category_name"]);
}

TEST_F(Streams, ALiveLinkIsOpenedAgainAndLateFramesAreCountedAndNoPasswordIsShown) {
  // They come all at once, and then the server hangs up.
  const std::string frames = video("-frames:v 60 -f mpjpeg");
  const HttpServer server([&](const HttpRequest& request) {
    if (request.header("authorization").empty())
      return HttpServer::response(401, "WWW-Authenticate: Basic realm=\"camera\"\r\n");
    return "HTTP/1.0 200 -\r\nContent-Type: multipart/x-mixed-replace;boundary=ffmpeg\r\n\r\n" +
           frames;
  });
  const pid_t process =
      start("predict", predicting + Strings{server.url("me:secret@") + "/secret?key=secret",
                                            "--out", "out", "--overlay"});
  // Two for each time that it is opened.
  for (int i = 0; i < 1200 && server.requests().size() < 6; ++i) usleep(50'000);
  kill(process, SIGINT);
  const Outcome outcome = wait(process);
  EXPECT_EQ(outcome.status, 128 + SIGINT);
  const std::vector<Json> lines = lines_of(outcome.out);
  EXPECT_GE(lines.back()["frame"], 119);
  EXPECT_GT(lines.back()["dropped"], 0);
  EXPECT_GE(std::ssize(lines) + lines.back()["dropped"].get<int64_t>(),
            lines.back()["frame"].get<int64_t>() + 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(server.url() + ": it has ended; opening it again"),
                                 HasSubstr("is back"), HasSubstr("that came too soon"),
                                 Not(HasSubstr("secret"))));
  EXPECT_THAT(read("out/predictions.json"),
              AllOf(HasSubstr("stream/0001"), Not(HasSubstr("secret"))));
  EXPECT_THAT(
      scratch.shell(
          "ffprobe -v error -show_entries stream=nb_frames -of csv=p=0 out/overlays/stream.mp4"),
      testing::StartsWith(std::to_string(lines.size())));
}

TEST_F(Streams, ALinkThatFallsSilentIsOpenedAgainAndCanBeLeftAtOnce) {
  const std::string frames = video("-frames:v 60 -f mpjpeg");
  const HttpServer server(
      [&](const HttpRequest&) {
        return "HTTP/1.0 200 -\r\nContent-Type: multipart/x-mixed-replace;boundary=ffmpeg\r\n\r\n" +
               frames;
      },
      HttpServer::Then::kFallsSilent);
  const pid_t process = start("predict", predicting + Strings{server.url() + "/camera"});
  for (int i = 0; i < 1200 && server.requests().size() < 2; ++i) usleep(50'000);
  sleep(1);
  kill(process, SIGINT);
  const Outcome outcome = wait(process);
  EXPECT_EQ(outcome.status, 128 + SIGINT);
  EXPECT_EQ(server.requests().size(), 2);
  EXPECT_THAT(outcome.err, HasSubstr(server.url() + ": it has fallen silent; opening it again"));
}

TEST_F(Streams, WhatCannotBeOpenedIsRefusedAtOnceWithoutItsPassword) {
  const HttpServer server([&](const HttpRequest& request) {
    return request.path == "/list"
               ? HttpServer::response(200, "",
                                      "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n")
               : HttpServer::response(403, "");
  });
  const auto refusal_of = [&](const Strings& inputs) {
    return error_of("predict", predicting + inputs);
  };
  EXPECT_THAT(refusal_of({server.url("me:secret@")}),
              AllOf(HasSubstr(server.url() + ": cannot open it"), HasSubstr("403"),
                    Not(HasSubstr("secret"))));
  EXPECT_THAT(refusal_of({server.url()}), HasSubstr(server.url() + ": cannot open it"));
  EXPECT_THAT(refusal_of({server.url() + "/password=se@cret"}), Not(HasSubstr("cret")));
  EXPECT_THAT(refusal_of({server.url() + "/list"}), HasSubstr("playlists"));
  EXPECT_THAT(refusal_of({server.url("me:secret@"), "a.jpg"}),
              AllOf(HasSubstr("the only input"), Not(HasSubstr("secret"))));
  for (const HttpRequest& request : server.requests()) EXPECT_NE(request.path, "/other.ts");
}

TEST_F(Streams, FramesThatArePredictedSideBySideGiveTheSameResultsInOrder) {
  scratch.write("clip.mkv", video("-frames:v 45 -f matroska"));
  scratch.shell("mkdir walk && ffmpeg -nostdin -v error -i clip.mkv walk/%d.png");
  scratch.write("walk/7.png", "damaged");
  const auto results_of = [&](const std::string& flags) {
    EXPECT_THAT(error_of("predict", split("--checkpoint model --score-threshold 0.001 --track " +
                                              flags + " --out out walk clip.mkv",
                                          ' ')),
                AllOf(HasSubstr("7.png: "), HasSubstr("left out: 1")));
    return std::pair(read("out/predictions.json"), read("out/overlays/clip.mkv.mp4"));
  };
  const auto in_turn = results_of("--threads 1 --batch-size 1");
  EXPECT_THAT(in_turn.first, AllOf(HasSubstr("\"45.png"), HasSubstr("clip.mkv/000044")));
  EXPECT_TRUE(results_of("--threads 3") == in_turn);
}

TEST_F(Streams, AnInterruptedVideoKeepsItsFirstFramesWithoutAGap) {
  scratch.write("piece.mkv", video("-frames:v 25 -f matroska"));
  scratch.shell("ffmpeg -nostdin -v error -stream_loop 999 -i piece.mkv -c copy clip.mkv");
  const pid_t process =
      start("predict",
            split("--checkpoint model --score-threshold 0 --threads 2 clip.mkv --out out", ' '));
  scratch.shell(
      "for i in $(seq 1200); do grep -rqs clip.mkv/000030 out && break; sleep 0.05; done");
  kill(process, SIGINT);
  EXPECT_EQ(wait(process).status, 128 + SIGINT);
  Strings names;
  for (const Json& result : Json::parse(read("out/predictions.json"))) {
    if (names.empty() || result["file_name"] != names.back()) names.push_back(result["file_name"]);
  }
  ASSERT_GT(names.size(), 30);
  for (size_t i = 0; i < names.size(); ++i) ASSERT_EQ(names[i], fmt::format("clip.mkv/{:06}", i));
  EXPECT_EQ(std::stoul(scratch.shell("ffprobe -v error -show_entries stream=nb_frames -of csv=p=0 "
                                     "out/overlays/clip.mkv.mp4")),
            names.size());
}

TEST_F(Streams, AFolderIsTrackedInTheOrderOfItsNumbers) {
  for (const char* name : {"f10", "f9", "f1"})
    scratch.write_image(fmt::format("walk/{}.ppm", name));
  succeed("predict", predicting + split("walk --track --save mot --out out", ' '));
  Strings frames;
  for (const Json& result : Json::parse(read("out/predictions.json"))) {
    if (result["track_id"] == 1) frames.push_back(result["file_name"]);
  }
  EXPECT_THAT(frames, ElementsAre("f1.ppm", "f9.ppm", "f10.ppm"));
  EXPECT_THAT(read("out/tracks/walk.txt"), AllOf(testing::StartsWith("1,1,"), HasSubstr("\n3,1,")));
}

}  // namespace
}  // namespace toolkit::test
