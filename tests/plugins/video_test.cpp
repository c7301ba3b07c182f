// The ffmpeg and ffprobe commands make the inputs, and say what a player shows.
#include <ATen/ops/zeros.h>

#include "support/file_size_limit.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Videos : public HostTest {
 protected:
  std::string ffmpeg(const std::string& arguments) const {
    return scratch.shell("ffmpeg -nostdin -y -v error " + arguments);
  }
  Numbers probe(const std::string& file, const std::string& entries) const {
    Numbers values;
    const std::string text = scratch.shell(
        fmt::format("ffprobe -v error -show_entries {} -of default=nw=1:nk=1 {}", entries, file));
    for (const std::string& line : split(trim(text), '\n')) values.push_back(std::stod(line));
    return values;
  }

  std::vector<Record> frames_of(const std::string& name) {
    const std::string path = scratch / name;
    return session.reader_of(path).read({sizeof(tk_source), path.c_str(), nullptr, 0});
  }
  /// To out/overlays/clip.mp4.
  void annotate(std::vector<Record> frames) {
    Writer writer(session, {{"use", "mask_overlays"}}, yaml("classes: [a]"), scratch / "out");
    for (Record& frame : frames) {
      frame.texts["video"] = "clip.mp4";
      const at::Tensor& image = field(frame, "image");
      writer.write(frame,
                   {{{"mask", at::zeros({1, image.size(1), image.size(2)}, at::kByte)}}, {}});
    }
    writer.finish();
  }

  const std::string pattern = "-f lavfi -i testsrc=size=48x32:rate=25";
};

TEST_F(Videos, EveryQuarterTurnAndMirroringIsShownAsByAPlayer) {
  ffmpeg(pattern + " -frames:v 1 -c:v png plain.mov");
  const std::string plain = read_bytes(scratch / "plain.mov");
  for (const auto& [a, b, c, d] : {std::array{1, 0, 0, 1},
                                   {0, 1, -1, 0},
                                   {-1, 0, 0, -1},
                                   {0, -1, 1, 0},
                                   {-1, 0, 0, 1},
                                   {1, 0, 0, -1},
                                   {0, 1, 1, 0},
                                   {0, -1, -1, 0}}) {
    const std::array<int, 5> matrix{a, b, 0, c, d};
    std::string bytes = plain;
    for (size_t i = 0; i < matrix.size(); ++i) {
      const uint32_t fixed_point = __builtin_bswap32(matrix[i] * 65536);
      bytes.replace(plain.find("tkhd") + 44 + 4 * i, 4, reinterpret_cast<const char*>(&fixed_point),
                    4);
    }
    scratch.write("turned.mov", bytes);
    ffmpeg("-i turned.mov -frames:v 1 shown.png");
    EXPECT_TRUE(field(frames_of("turned.mov").at(0), "image")
                    .equal(field(frames_of("shown.png").at(0), "image")))
        << a << " " << b << " " << c << " " << d;
  }
}

TEST_F(Videos, EachDocumentedContainerIsReadWholeAndWithoutAWord) {
  const Strings names{"a.mp4", "a.m4v", "a.mov", "a.avi", "a.mkv", "a.webm", "a.mpg", "a.wmv"};
  // The sound outlasts the picture.
  ffmpeg(pattern + ":duration=0.4 -f lavfi -i sine=duration=1 " + join(names, " "));
  ffmpeg(pattern + ":duration=0.4 -pix_fmt yuv420p a.y4m");
  for (const std::string& name : names) EXPECT_EQ(frames_of(name).size(), 10) << name;
  EXPECT_EQ(frames_of("a.y4m").size(), 10);
  EXPECT_THAT(messages, IsEmpty());
}

TEST_F(Videos, APlaylistOrScriptUnderAVideosNameIsRefused) {
  fs::create_directory(scratch / "private");
  ffmpeg(pattern + ":duration=0.2 private/own.mp4 private/own.ts");
  for (const char* text :
       {"ffconcat version 1.0\nfile private/own.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nprivate/own.ts\n#EXT-X-ENDLIST\n"}) {
    scratch.write("clip.mp4", text);
    EXPECT_THAT(refusal([&] { frames_of("clip.mp4"); }), HasSubstr("clip.mp4: it is not a video"));
  }
}

TEST_F(Videos, AVaryingFrameRateIsJudgedAndWrittenByTheFramesTimes) {
  ffmpeg(pattern +
         " -frames:v 20 -vf 'setpts=if(lt(N\\,10)\\,N\\,5*N-40)' -fps_mode vfr slows.mkv");
  const std::vector<Record> frames = frames_of("slows.mkv");
  EXPECT_THAT(messages, IsEmpty());
  annotate(frames);
  Numbers times;
  for (int i = 0; i < 20; ++i) times.push_back((i < 10 ? i : 5 * i - 40) / 25.0);
  EXPECT_THAT(probe("out/overlays/clip.mp4", "packet=pts_time"), Near(times));
  EXPECT_THAT(probe("out/overlays/clip.mp4", "format=duration"),
              Near(probe("slows.mkv", "format=duration")));
}

TEST_F(Videos, AnAnnotatedCopyIsH264AndHasTheSoundInStep) {
  // The tone begins 0.5 s into the picture: after silence, or as a track that starts late.
  for (const auto& [name, delay] : {std::pair{"a.mp4", "-af adelay=500"},
                                    {"a.avi", "-af adelay=500 -c:a pcm_s16le"},
                                    {"a.webm", "-af asetpts=PTS+0.5/TB"}}) {
    ffmpeg(fmt::format("{}:duration=1 -f lavfi -i sine=duration=2 {} {}", pattern, delay, name));
    std::vector<Record> frames = frames_of(name);
    for (Record& frame : frames) frame.texts["path"] = scratch / name;
    annotate(frames);
    EXPECT_EQ(
        scratch.shell(
            "ffprobe -v error -show_entries stream=codec_name -of csv=p=0 out/overlays/clip.mp4"),
        "h264\naac\n");
    ffmpeg("-i out/overlays/clip.mp4 -ac 1 -ar 8000 -f s8 sound");
    const std::string sound = read_bytes(scratch / "sound");
    const auto loud = std::ranges::find_if(sound, [](signed char level) { return level > 6; });
    EXPECT_NEAR(static_cast<double>(loud - sound.begin()) / 8000, 0.5, 0.045) << name;
    EXPECT_NEAR(static_cast<double>(sound.size()) / 8000, 1, 0.05) << name;
  }
}

TEST_F(Videos, OneThatIsCutShortIsNamed) {
  ffmpeg(pattern +
         ":duration=2 -c:v mjpeg a.mkv -c:v mjpeg a.avi -c:v mjpeg -movflags faststart a.mov");
  for (const std::string name : {"a.mkv", "a.avi", "a.mov"}) {
    fs::resize_file(scratch / name, fs::file_size(scratch / name) / 2);
    frames_of(name);
    EXPECT_THAT(messages, Contains(AllOf(HasSubstr(name), HasSubstr("of its 2 seconds"))));
  }
}

TEST_F(Videos, ColoursFollowTheVideosMatrixAndRangeAndSurviveAnnotating) {
  for (const char* range : {"tv", "pc"}) {
    ffmpeg(fmt::format(
        "-f lavfi -i color=0x20C040:size=32x32,format=rgb24 -frames:v 1 -c:v ffv1 -pix_fmt yuv444p "
        "-vf scale=out_color_matrix=bt709:out_range={0} -colorspace bt709 -color_range {0} a.mkv",
        range));
    annotate(frames_of("a.mkv"));
    for (const char* name : {"a.mkv", "out/overlays/clip.mp4"}) {
      EXPECT_THAT(numbers(field(frames_of(name).at(0), "image").select(1, 9).select(1, 9)),
                  Near({0x20, 0xC0, 0x40}, 5))
          << range << " " << name;
    }
  }
}

TEST_F(Videos, AnAnnotatedCopyThatLacksAnyByteFailsAndLeavesTheEarlierOne) {
  ffmpeg(pattern + " -frames:v 3 a.mp4");
  const std::vector<Record> frames = frames_of("a.mp4");
  annotate(frames);
  const std::string earlier = read_bytes(scratch / "out/overlays/clip.mp4");
  for (const size_t room : {size_t{0}, size_t{100}, earlier.size() / 2, earlier.size() - 1}) {
    const std::string message = failure([&] {
      const FileSizeLimit limit(room);
      annotate(frames);
    });
    EXPECT_THAT(message, HasSubstr("clip.mp4: cannot write it: File too large")) << room;
    EXPECT_EQ(read_bytes(scratch / "out/overlays/clip.mp4"), earlier);
    EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "out/overlays"), {}), 1);
  }
}

}  // namespace
}  // namespace toolkit::test
