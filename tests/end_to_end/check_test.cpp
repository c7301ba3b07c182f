#include <regex>

#include <sys/resource.h>

#include "support/command_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

class Check : public CommandTest {
 protected:
  /// A YOLO image that is like no other, unless it is given another's width.
  void add(const std::string& name, const std::string& labels, int width = 0) {
    scratch.write_image("data/images/" + name + ".png", width != 0 ? width : next_width_++);
    scratch.write("data/labels/" + name + ".txt", labels);
    scratch.write("data/classes.txt", "cat\ndog\n");
  }
  Strings problems(const std::string& flags = "", int status = 0) const {
    const Outcome outcome = run("data", split("check data --json" + flags, ' '));
    EXPECT_EQ(outcome.status, status) << outcome.err;
    Strings lines;
    const Json report = outcome.json();
    for (const Json& problem : report["problems"]) {
      lines.push_back(fmt::format("{} {}: {}", to_display(problem["severity"]),
                                  fs::path(to_display(problem["place"])).filename().string(),
                                  to_display(problem["message"])));
    }
    return lines;
  }
  static Strings training(const std::string& flags = "") {
    return split(
        "--plugin ssd_resnet34 --data data --out run --backbone none --set input_size=32 "
        "--max-steps 1 --no-eval --threads 1" +
            flags,
        ' ');
  }

  const std::string both = "0 .3 .5 .4 .5\n1 .7 .5 .4 .5\n";

 private:
  int next_width_ = 100;
};

TEST_F(Check, HarmlessFlawsAreCountedAndAbsentClassesAndDuplicatesOnlyWarn) {
  add("train/a", both + "0 .5 .5 0 .5\n1 .1 .1 .1 0\n0 .8 .5 .42 .5\n", 50);
  add("train/b", both + "0 .2 .2 0 0\n");
  add("val/copy", "0 .3 .5 .4 .5\n", 50);
  add("test/c", both);
  const auto absent = HasSubstr("the split 'val' has nothing of 1 of the 2 classes: dog");
  const auto duplicate = HasSubstr(
      "the split 'train' and the split 'val' have 1 identical image, so scores will be too high: "
      "images/train/a.png = images/val/copy.png");
  EXPECT_THAT(
      problems(),
      ElementsAre(absent, duplicate, HasSubstr("warning a.txt:3: "), HasSubstr("warning a.txt:4: "),
                  HasSubstr("warning a.txt:5: "), HasSubstr("warning b.txt:3: ")));
  EXPECT_THAT(succeed("train", training()).err,
              AllOf(absent, duplicate, HasSubstr("has no area, and is not used (the first of 3;"),
                    HasSubstr("was clipped"), Not(HasSubstr("b.txt"))));
}

TEST_F(Check, AnImageThatOnlyValidationReadsStopsTheRunBeforeItsFirstStep) {
  add("train/a", both);
  add("train/b", both);
  add("val/c", both);
  add("val/d", both);
  scratch.write("data/images/val/d.png", "no image");
  const auto named = HasSubstr("d.png: it is not an image");
  EXPECT_THAT(problems(" --quick", 2), ElementsAre(named));
  EXPECT_THAT(error_of("train", training()), AllOf(named, HasSubstr("--skip-bad")));
  EXPECT_FALSE(exists("run"));
  EXPECT_THAT(succeed("train", training(" --skip-bad")).err, named);
}

TEST_F(Check, TheCodecsAdviceOnSmallBoxesMendsThem) {
  // At 300x300 the smallest anchor has 60 pixels, and overlaps by half what has 60 / sqrt(2)
  // = 42.4.
  add("train/a", "0 .3 .5 .145 .145\n1 .7 .5 .4 .5\n");
  add("val/b", both);
  EXPECT_THAT(problems(" --plugin ssd_resnet34"), IsEmpty());
  add("train/c", "0 .3 .5 .14 .14\n1 .7 .5 .03 .03\n");
  const Strings found = problems(" --plugin ssd_resnet34");
  ASSERT_THAT(found, ElementsAre(HasSubstr("2 of the 4 boxes that were read are too small")));
  std::smatch advice;
  ASSERT_TRUE(std::regex_search(
      found[0], advice, std::regex(R"( --set input_size=(\d+)\S+ --set codec.scales=\S+$)")));
  EXPECT_GT(std::stoi(advice.str(1)), 300);
  EXPECT_THAT(problems(" --plugin ssd_resnet34" + advice.str()), IsEmpty());
}

TEST_F(Check, MasksAreSurveyedToo) {
  scratch.write("data/classes.txt", "liver\ntumour\n");
  for (const auto& [split, values] : {std::pair{"train", "0 1 2"}, {"test", "0 1 1"}}) {
    scratch.write_image(fmt::format("data/{}/images/a.png", split), 3, 1);
    scratch.write(fmt::format("data/{}/masks/a.png", split),
                  fmt::format("P2\n3 1\n255\n{}\n", values));
  }
  scratch.write_image("data/train/images/b.png", 4, 1);
  scratch.write("data/train/masks/b.png", "P2\n3 1\n255\n0 1 2\n");
  scratch.write("data/train/masks/orphan.png", "P2\n3 1\n255\n0 1 2\n");
  EXPECT_THAT(problems("", 2),
              ::testing::UnorderedElementsAre(
                  HasSubstr("error orphan.png"), HasSubstr("the mask is 3x1, but its image is 4x1"),
                  HasSubstr("'test' has nothing of 1 of the 2 classes: tumour"),
                  HasSubstr("train/images/a.png = test/images/a.png")));
}

TEST_F(Check, NamesInAnnotationsDoNotLeadAPreviewOutOfItsFolder) {
  const std::string absolute = scratch.write_image("b.png");
  scratch.write_image("a.png");
  scratch.write("x/data/train.txt", "../../a.png 1,1,50,50,1\n" + absolute + " 1,1,50,50,1\n");
  succeed("data", split("preview x/data --out y/out", ' '));
  Strings drawn;
  for (const fs::path& file : fs::recursive_directory_iterator(scratch.path())) {
    if (file.extension() == ".jpg") drawn.push_back(file.lexically_relative(scratch.path()));
  }
  EXPECT_THAT(drawn, AllOf(::testing::SizeIs(2), ::testing::Each(::testing::StartsWith("y/out/"))));
}

/// Each input is small, and stands for far more than the process is allowed to use.
class Limits : public CommandTest {
 protected:
  std::string refusal_of(const std::string& command, const std::string& arguments) const {
    const pid_t process = start(command, split(arguments, ' '));
    const rlimit memory{768 << 20, 768 << 20};
    const rlimit seconds{10, 10};
    EXPECT_EQ(prlimit(process, RLIMIT_DATA, &memory, nullptr), 0);
    EXPECT_EQ(prlimit(process, RLIMIT_CPU, &seconds, nullptr), 0);
    const Outcome outcome = wait(process);
    EXPECT_EQ(outcome.status, 2) << arguments << "\n" << outcome.err;
    // Of the libraries that read files, only MetaIO may print, which cannot be told not to.
    for (const std::string& line : split(trim(outcome.err), '\n'))
      EXPECT_THAT(line, ::testing::ContainsRegex(
                            "^(error: |warning: |Reading |Meta(Image|Object): |DimSize )"));
    return outcome.out + outcome.err;
  }
  static std::string repeated(const std::string& text, size_t count) {
    return join(Strings(count, text), "");
  }
};

TEST_F(Limits, ImagesOfTooManyPixelsAreRefused) {
  using std::string_literals::operator""s;
  // Each says 40000x40000, but for the last.
  const std::map<std::string, std::string> files{
      {"a.png",
       "\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\x9C\x40\0\0\x9C\x40\x08\x02\0\0\0\xDE\x6E\x99\x52\0\0\0\0IDAT"s},
      {"b.jpg",
       "\xFF\xD8\xFF\xC2\0\x0B\x08\x9C\x40\x9C\x40\x01\x01\x11\0\xFF\xDA\0\x08\x01\x01\0\0\0\0\xFF\xD9"s},
      {"c.ppm", "P6\n40000 40000\n255\nxx"},
      {"d.pgm", "P5\n2000000 1\n255\nxx"}};
  for (const auto& [name, bytes] : files) scratch.write("data/images/" + name, bytes);
  scratch.write("data/labels/a.txt", "0 .5 .5 .1 .1");
  const std::string said = refusal_of("data", "check data");
  for (const auto& [name, bytes] : files)
    EXPECT_THAT(said, HasSubstr(name + ": it has more than 2^30 pixels"));
}

TEST_F(Limits, VolumesOfTooManyVoxelsAreRefusedAndDamagedOnesInOurOwnWords) {
  std::string nifti = TestVolume().nifti();
  nifti.replace(42, 6, "\xFF\x7F\xFF\x7F\xFF\x7F");
  const std::string meta = "NDims = 3\nElementType = MET_SHORT\nDimSize = ";
  const std::string local = "\nElementDataFile = LOCAL\n" + std::string(48, 'x');
  const std::map<std::string, std::string> files{
      {"a.nii", nifti},
      {"b.mha", meta + "2000 2000 1000" + local},
      {"c.nrrd",
       "NRRD0004\ntype: short\ndimension: 3\nsizes: 2000 2000 1000\nendian: little\nencoding: "
       "raw\n\nxx"},
      {"d.mha", meta + "4 3 20" + local},
      {"e.mha", meta + "4 3 2\nCompressedData = True\nCompressedDataSize = 48" + local},
      {"f.mha", "NDims = 3\n"},
      {"good.nii", TestVolume().nifti()}};
  for (const auto& [name, bytes] : files) {
    scratch.write("data/images/" + name, bytes);
    scratch.write(fs::path("data/labels/" + name).replace_extension(".nii"),
                  TestVolume{.value = [](int x, int, int) { return x % 2; }}.nifti());
  }
  const std::string said = refusal_of("data", "check data");
  for (const std::string name : {"a.nii", "b.mha", "c.nrrd"})
    EXPECT_THAT(said, HasSubstr(name + ": it has more than 2^31 voxels"));
  for (const std::string name : {"d.mha", "e.mha", "f.mha"})
    EXPECT_THAT(said, ::testing::ContainsRegex(name + ": [^\n]*cut short"));
  EXPECT_THAT(said, Not(HasSubstr("MetaImage: M_ReadElementsData: data not read completely\n")));
}

TEST_F(Limits, YamlThatIsTooLongTooDeepOrExpandsTooFarIsRefused) {
  std::string laughs = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  const std::string long_echo =
      "a: &a " + std::string(1 << 19, 'x') + "\nb: [" + repeated("*a,", 9000) + "]";
  for (const auto& [text, words] : {std::pair{laughs, "expands to too many values"},
                                    {long_echo, "expands to too many values"},
                                    {"a: " + std::string(100'000, '['), "nested too deeply"},
                                    {"a: " + std::string(5 << 20, 'x'), "at most 4 MiB"}}) {
    scratch.write("a.yaml", text);
    EXPECT_THAT(refusal_of("train", "--config a.yaml"), HasSubstr(words));
  }
  for (const auto& [text, words] : {std::pair{laughs + "train: *a39\nnames: [a]", "must be a path"},
                                    {laughs + "train: .\nnames: *a39", "needs a name"},
                                    {"names: " + std::string(100'000, '['), "nested too deeply"}}) {
    scratch.write("data.yaml", text);
    EXPECT_THAT(refusal_of("data", "check data.yaml --dataset yolo"), HasSubstr(words));
  }
}

TEST_F(Limits, DeepNestingAndHugeHeadersAreRefused) {
  const std::string deep = std::string(300'000, '[') + std::string(300'000, ']');
  scratch.write("volumes/dataset.json", R"({"labels": )" + deep + "}");
  EXPECT_THAT(refusal_of("data", "check volumes --dataset decathlon"),
              HasSubstr("nested more than 64 levels"));
  scratch.write("a.json", R"({"images": )" + deep + "}");
  EXPECT_THAT(refusal_of("data", "check a.json --dataset coco"),
              HasSubstr("a.json:1: not valid COCO JSON"));
  scratch.write("voc/a.xml", "<annotation>" + repeated("<a>", 300'000));
  EXPECT_THAT(refusal_of("data", "check voc --dataset voc"), HasSubstr("a.xml:1: not valid XML"));

  const auto with_length = [](uint64_t length, const std::string& header) {
    return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header;
  };
  fs::resize_file(scratch.write("huge.safetensors", with_length(uint64_t{2} << 30, "{")),
                  uint64_t{3} << 30);
  EXPECT_THAT(refusal_of("eval", "--checkpoint huge.safetensors"), HasSubstr("a header's length"));
  const std::string header =
      R"({"a": {"dtype": "F32", "shape": )" + deep + R"(, "data_offsets": [0, 0]}})";
  scratch.write("deep.safetensors", with_length(header.size(), header));
  EXPECT_THAT(refusal_of("eval", "--checkpoint deep.safetensors"), HasSubstr("deep.safetensors: "));
}

}  // namespace
}  // namespace toolkit::test
