#include <csignal>
#include <set>

#include <sys/wait.h>

#include "host/base/process.hpp"
#include "support/results_test.hpp"

namespace toolkit::test {
namespace {

class OutFolder : public ResultsTest {
 protected:
  Outcome predict(const std::string& flags) const {
    return run("predict", words("--checkpoint " + flags), variables);
  }
  void expect_success(const std::string& flags) const {
    const Outcome outcome = predict(flags);
    EXPECT_EQ(outcome.status, 0) << flags << "\n" << outcome.err;
  }
  /// The command is refused with these words, and the folder stays as it is.
  void expect_refusal(const std::string& flags, const std::string& folder, const std::string& why,
                      const std::string& command = "predict") const {
    const auto before = contents(folder);
    const Outcome outcome =
        command == "predict" ? predict(flags) : run(command, words(flags), variables);
    EXPECT_EQ(outcome.status, 2) << flags << "\n" << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(why)) << flags;
    EXPECT_TRUE(contents(folder) == before) << flags;
  }

  void write_photos(int count) const {
    for (int i = 1; i <= count; ++i) scratch.write_image(fmt::format("photos/{}.png", i));
  }
  /// The inputs that a JSON list of results has any for.
  std::set<std::string> inputs_in(const std::string& file, const char* key = "file_name") const {
    std::set<std::string> names;
    for (const Json& result : Json::parse(read(file))) names.insert(result[key]);
    return names;
  }
  /// Flags for a second writer, which raises that signal at the third source, or fails there.
  static std::string trouble(int signal) {
    return fmt::format(
        " --batch-size 1 --overlay --set overlay.use=stranger --set overlay.at=3 --set "
        "overlay.signal={}",
        signal);
  }

  /// Makes "far:" an rclone remote for the folder "server".
  void set_up_remote() {
    Process finder(
        {.arguments = {TOOLKIT_SOURCE_FOLDER "/tests/end_to_end/rclone.sh"}, .capture = true});
    ASSERT_EQ(finder.wait(), 0) << finder.errors();
    variables = {"PATH=" + fs::path(trim(finder.output())).parent_path().string(),
                 "RCLONE_CONFIG_FAR_TYPE=alias", "RCLONE_CONFIG_FAR_REMOTE=" + scratch / "server"};
  }

  Strings variables;
};

TEST_F(OutFolder, WithoutOneEachCommandGetsANewFolderUnderRuns) {
  train_boxes();
  write_photos(2);
  expect_success("boxes photos/1.png --overlay");
  const auto first = contents("runs/predict");
  EXPECT_THAT(predict("boxes photos/2.png --overlay").out, HasSubstr("to runs/predict-2"));
  EXPECT_TRUE(fs::exists(scratch / "runs/predict/overlays/1.jpg"));
  EXPECT_TRUE(fs::exists(scratch / "runs/predict-2/overlays/2.jpg"));
  EXPECT_TRUE(contents("runs/predict") == first);
}

TEST_F(OutFolder, NoWriterReplacesAnInput) {
  train_boxes();
  for (const char* name : {"a/overlays/x.jpg", "b/x.jpg", "b/early.jpg", "c/x.png"})
    scratch.write_image(name);
  expect_refusal("boxes a/overlays --out a --overlay", "a", "a/overlays/x.jpg: it is an input");
  expect_refusal("boxes b --out . --set writer.use=stranger --set writer.suffix=/../b/x.jpg", "b",
                 "b/x.jpg: it is an input");

  train_flat();
  expect_refusal("flat b/early.jpg b/x.jpg c/x.png --out c", "c", "c/x.png: it is an input");

  train_solid();
  scratch.write("scans/x.nii", TestVolume().nifti());
  fs::create_directory(scratch / "links");
  fs::create_symlink("../scans/x.nii", scratch / "links/x.nii");
  expect_refusal("solid links --out scans", "scans", "scans/x.nii: it is an input");
}

TEST_F(OutFolder, RawOutputsReplaceNoInputButMayLieBesideThem) {
  train_flat();
  const std::string header =
      fmt::format("{:<118}", "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3, 8, 8), }");
  const std::string array =
      std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + std::string(768, '?');
  for (const char* name : {"n/x.npy", "n/x.0.npy", "m/x.npy"}) scratch.write(name, array);
  expect_refusal("flat --raw n/x.npy n/x.0.npy --out n", "n", "n/x.0.npy: it is an input");
  expect_success("flat --raw m/x.npy --out m");
  EXPECT_THAT(read("m/x.0.npy"), HasSubstr("(1, 2, 8, 8)"));
}

TEST_F(OutFolder, LabelsAreNotPutWhereTheyWouldPassForAnImageOrItsTruth) {
  train_flat();
  scratch.write_image("set/images/train/x.jpg");
  write_square("set/masks/train/x.tif", 1);
  expect_refusal("flat set/images/train/x.jpg --out set/images/train", "set", "written beside");
  expect_refusal("flat set/images --out set/masks", "set", "x.tif: it holds the mask of");
  expect_refusal("flat pictures/images --out pictures/masks", "pictures", "holds the mask of");

  train_solid();
  for (int z = 0; z < 2; ++z) scratch.write(fmt::format("ct/a/{}", z), TestVolume().dicom(z));
  expect_refusal("solid ct/a --out ct", "ct", "ct/a.nii.gz: it would be written beside");
}

TEST_F(OutFolder, InsideAnInputFolderOnlyAKnownResultIsReplaced) {
  train_solid();
  scratch.write("s/x.nii", TestVolume().nifti());
  // By its values alone, this scan could be a map of labels.
  scratch.write("s/day2/x.nii", TestVolume{.value = [](int x, int, int) { return x; }}.nifti());
  expect_refusal("solid s --out s/day2", "s", "s/day2/x.nii: it lies among the inputs");

  expect_success("solid s/x.nii --out s/found");
  const std::string first = read("s/found/x.nii");
  scratch.write("s/x.nii", TestVolume{.size = {5, 3, 2}}.nifti());
  expect_success("solid s --out s/found");
  EXPECT_NE(read("s/found/x.nii"), first);
  EXPECT_THAT(listing("s/found"), ElementsAre(".toolkit-results", "day2", "x.nii"));
}

TEST_F(OutFolder, AFolderWithoutAListHasItsResultsReplacedButNotItsPhotos) {
  train_flat();
  train_boxes();
  scratch.write_image("in/x.jpg");
  write_square("old/x.png", 255);
  scratch.write("old/predictions.json", "[\n]\n");
  scratch.write_image("old/overlays/x.jpg");
  expect_success("flat in --out old --overlay");
  expect_success("boxes in --out old --score-threshold 0");
  EXPECT_EQ(read("old/x.png").substr(1, 3), "PNG");
  EXPECT_THAT(inputs_in("old/predictions.json"), ElementsAre("x.jpg"));

  fs::create_directory(scratch / "in/found");
  fs::copy(scratch / "old/x.png", scratch / "in/found");
  expect_success("flat in --out in/found");

  scratch.write_image("album/x.png");
  expect_refusal("flat in --out album", "album", "album/x.png: it holds no labels");
  write_square("old/x.png", 1);
  expect_refusal("flat in --out old", "old", "old/x.png: it has changed since");
}

TEST_F(OutFolder, ScoringAndPreviewsLeaveTheDatasetAlone) {
  train_flat();
  expect_refusal("--checkpoint flat --split train --out pictures/masks", "pictures",
                 "it is an input", "eval");
  scratch.write_image("pictures/overlays/a.jpg");
  expect_refusal("--checkpoint flat --split train --out pictures --overlay", "pictures",
                 "overlays/a.jpg: it lies among the inputs", "eval");

  scratch.write_image("set/overlays/x.jpg");
  scratch.write("set/train.txt", "overlays/x.jpg 10,10,50,50,1\n");
  expect_refusal("preview set/train.txt --out set", "set", "x.jpg: it is an input", "data");

  scratch.write("own/report.html", "the user's");
  scratch.write("own/samples.csv", "the user's");
  expect_refusal("--checkpoint flat --report own", "own", "would replace it", "eval");
}

TEST_F(OutFolder, AnInterruptionOrAFaultKeepsWhatWasFinishedAndAnEarlierWholeResult) {
  train_boxes();
  write_photos(6);
  const std::string command = "boxes photos --out o --score-threshold 0";
  EXPECT_EQ(predict(command + trouble(SIGINT)).status, 128 + SIGINT);
  EXPECT_THAT(inputs_in("o/predictions.json"), ElementsAre("1.png", "2.png", "3.png"));
  EXPECT_EQ(read("o/total.txt"), "6000");

  expect_success(command);
  const std::string whole = read("o/predictions.json");
  EXPECT_EQ(inputs_in("o/predictions.json").size(), 6);
  fs::remove(scratch / "o/3.txt");
  EXPECT_EQ(predict(command + trouble(0)).status, 1);
  EXPECT_EQ(read("o/predictions.json"), whole);
  EXPECT_THAT(inputs_in("o/predictions.partial.json"), Contains("2.png"));
  EXPECT_FALSE(exists("o/3.txt"));

  expect_success(command);
  EXPECT_THAT(listing("o"),
              ElementsAre(".toolkit-results", "1.txt", "2.txt", "predictions.json", "total.txt"));

  EXPECT_EQ(
      run("eval", words("--checkpoint boxes --split val --out scored" + trouble(SIGTERM))).status,
      128 + SIGTERM);
  EXPECT_EQ(Json::parse(read("scored/truth.json"))["images"].size(), 3);
}

TEST_F(OutFolder, AnInterruptionKeepsThePosesSoFar) {
  succeed("train",
          words("--plugin hrnet --backbone none --set input_size=32,32 --set "
                "model.modules=1,1,1 --set dataset.size=64 --max-steps 0 --no-eval --out poses"));
  write_photos(5);
  EXPECT_EQ(predict("poses photos --out o" + trouble(SIGINT)).status, 128 + SIGINT);
  EXPECT_THAT(inputs_in("o/alphapose-results.json", "image_id"),
              ElementsAre("1.png", "2.png", "3.png"));
}

TEST_F(OutFolder, AFullDiskIsAFailureEvenIfTheWriterMissesIt) {
  train_boxes();
  write_photos(6);
  const std::string careless = "--checkpoint boxes photos/1.png --out o --set writer.use=stranger";
  succeed("predict", words(careless));
  const Outcome missed = run_within(RLIMIT_FSIZE, 1500, "predict", careless);
  EXPECT_EQ(missed.status, 1);
  EXPECT_THAT(missed.err, HasSubstr("error: o/1.txt: cannot write it"));
  EXPECT_EQ(read("o/1.txt"), std::string(2000, 'x'));

  const std::string boxes = "--checkpoint boxes photos --score-threshold 0 --out ";
  succeed("predict", words(boxes + "whole"));
  const Outcome cut = run_within(RLIMIT_FSIZE, read("whole/predictions.json").size() * 5 / 12,
                                 "predict", boxes + "cut");
  EXPECT_EQ(cut.status, 1);
  EXPECT_THAT(cut.err, HasSubstr(" cut/predictions.json: cannot write it"));
  EXPECT_THAT(inputs_in("cut/predictions.json"), ElementsAre("1.png", "2.png"));

  succeed("export", words("--checkpoint boxes --raw --batch-size 1 --out n.onnx"));
  const std::string graph = read("n.onnx");
  EXPECT_EQ(run_within(RLIMIT_FSIZE, 1500, "export",
                       "--checkpoint boxes --raw --batch-size 1 --out n.onnx")
                .status,
            1);
  EXPECT_TRUE(read("n.onnx") == graph);
}

TEST_F(OutFolder, ScoresThatCannotBePrintedAreAFailure) {
  train_flat();
  Process eval({.arguments = {"sh", "-c", R"("$0" --checkpoint "$1" --out "$2" >/dev/full)",
                              fs::path(TOOLKIT_COMMAND_FOLDER) / "toolkit-eval",
                              scratch / "flat/last.safetensors", scratch / "o"},
                .capture = true});
  EXPECT_EQ(eval.wait(), 1) << eval.errors();
}

TEST_F(OutFolder, ASecondCommandWaitsAndOneThatWasKilledIsNotInTheWay) {
  train_boxes();
  write_photos(4);
  const std::string command = "--checkpoint boxes --out " + scratch / "o" + " --score-threshold 0 ";
  const pid_t first = start("predict", words(command + "photos" + trouble(SIGSTOP)));
  waitpid(first, nullptr, WUNTRACED);
  Process second({.arguments = Strings{"env", "-C", scratch.path(),
                                       TOOLKIT_COMMAND_FOLDER "/toolkit-predict"} +
                               words(command + "photos/4.png"),
                  .capture = true});
  while (!second.wait_for(0.02) && second.errors().find("Waiting for") == std::string::npos) {
  }
  EXPECT_FALSE(second.poll());
  kill(first, SIGCONT);
  EXPECT_EQ(wait(first).status, 0);
  EXPECT_EQ(second.wait(), 0);
  EXPECT_THAT(inputs_in("o/predictions.json"), ElementsAre("4.png"));

  EXPECT_EQ(run("predict", words(command + "photos" + trouble(SIGKILL))).status, -SIGKILL);
  EXPECT_THAT(inputs_in("o/predictions.json"), ElementsAre("4.png"));
  succeed("predict", words(command + "photos"));
  EXPECT_THAT(listing("o"), Not(Contains(".toolkit-staging")));
}

TEST_F(OutFolder, ARemoteFolderIsGuardedAsALocalOneIs) {
  set_up_remote();
  train_flat();
  for (const char* name : {"server/ph/x.png", "server/ph/day2/y.png", "server/ph/y.jpg"})
    scratch.write_image(name, 16, 16);
  expect_refusal("flat far:ph --out far:ph", "server", "far:ph: it is both an input and --out");
  expect_refusal("flat far:ph/x.png --out far:ph", "server", "far:ph/x.png: it is an input");
  expect_refusal("flat far:ph --out server/ph", "server", "it is an input");
  expect_refusal("flat far:ph --out far:ph/day2", "server", "far:ph/day2/y.png: it ");

  for (int round = 0; round < 2; ++round) expect_success("flat far:ph --out far:ph/found");
  EXPECT_THAT(listing("server/ph/found"),
              ElementsAre(".toolkit-results", "day2", "x.png", "y.png"));

  write_photos(5);
  EXPECT_EQ(predict("flat photos --out far:cut" + trouble(SIGINT)).status, 128 + SIGINT);
  EXPECT_THAT(listing("server/cut"), AllOf(Contains("3.png"), Not(Contains("4.png"))));
  EXPECT_THAT(listing("."), Not(Contains(HasSubstr("toolkit-out"))));

  fs::copy(scratch / "flat/last.safetensors", scratch / "server/w.onnx");
  expect_refusal("--checkpoint far:w.onnx --out far:w.onnx", "server", "the weights to export",
                 "export");
}

}  // namespace
}  // namespace toolkit::test
