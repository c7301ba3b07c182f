#include <deque>

#include "host/base/process.hpp"
#include "support/command_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

constexpr const char* kShardsSsd = "--plugin ssd_resnet34 --no-plan --set input_size=32 ";
constexpr const char* kShardsUNet = "--plugin unet_pipe --n_feat 8 --set model.depth=1 ";
constexpr const char* kShardsHrNet =
    "--plugin hrnet --no-plan --set input_size=32,32 --set model.modules=1,1,1 --set "
    "model.blocks2=1,1 "
    "--set model.blocks3=1,1,1 --set model.blocks4=1,1,1,1 --set model.channels2=4,4 "
    "--set model.channels3=4,4,4 --set model.channels4=4,4,4,4 ";

class Shards : public CommandTest {
 protected:
  static Strings words(const std::string& text) { return split(trim(text), ' '); }

  void write_boxes() const {
    std::map<std::string, std::string> lists;
    for (int i = 0; i < 6; ++i) {
      scratch.write_image(fmt::format("data/{}.ppm", i), 40 + i, 36);
      lists[i < 4 ? "train" : "val"] +=
          fmt::format("{0}.ppm {1}\n", i, i == 2 ? "" : fmt::format("{},3,30,25,1 9,9,38,33,2", i));
    }
    for (const auto& [name, lines] : lists) scratch.write("data/" + name + ".txt", lines);
    scratch.write("data/classes.txt", "cat\ndog\n");
  }

  // tests/fixtures/shards_format_1 was packed from what these two write, so they must not change.
  void write_masks() const {
    for (int i = 0; i < 3; ++i) {
      const std::string folder = i < 2 ? "data/train" : "data/val";
      scratch.write_image(fmt::format("{}/images/{}.ppm", folder, i), 16, 12);
      scratch.write(
          fmt::format("{}/masks/{}.pgm", folder, i),
          "P5\n16 12\n255\n" + std::string(50 + 20 * i, '\xFF') + std::string(142 - 20 * i, '\0'));
    }
  }
  /// Two people in each split's one image.
  void write_poses() const {
    for (const std::string name : {"train", "val"}) {
      scratch.write_image("data/" + name + "/1.ppm", 24, 20);
      Json file = Json::parse(R"({"categories": [{"id": 1, "name": "person"}],
          "images": [{"id": 7, "file_name": "1.ppm", "width": 24, "height": 20}]})");
      for (const int left : {1, 9}) {
        std::vector<int> points;
        for (int j = 0; j < 17; ++j) points.insert(points.end(), {left + 1 + j % 9, 2 + j, 2});
        file["annotations"].push_back({{"image_id", 7},
                                       {"category_id", 1},
                                       {"bbox", {left, 1, 12, 18}},
                                       {"keypoints", points}});
      }
      scratch.write("data/annotations/person_keypoints_" + name + ".json", to_text(file));
    }
  }

  Json pack(const std::string& flags = "data --out packed") const {
    return succeed("data", words("pack --json " + flags)).json();
  }
  Outcome train(const std::string& flags, const std::string& out) const {
    return succeed("train",
                   words(flags + " --backbone none --threads 1 --epochs 1 --batch-size 2 " +
                         "--set checkpoint.every=0 --out " + out));
  }
  /// Trains on the folder "data" and on its shards: weights, optimiser state and scores.
  void expect_same_training(const std::string& network, const std::string& shards) const {
    train(network + "--data data", "a");
    train(network + shards, "b");
    EXPECT_TRUE(tensor_bytes("a/last.safetensors") == tensor_bytes("b/last.safetensors"));
    ASSERT_EQ(events("a", "eval").size(), 1);
    EXPECT_EQ(events("a", "eval"), events("b", "eval"));
  }

  std::string first_shard() const {
    const Json summary = Json::parse(split(read("packed/shards.jsonl"), '\n').at(1));
    return "packed/" + summary["shards"][0]["file"].get<std::string>();
  }
  void flip_a_bit(const std::string& file, size_t at) const {
    std::string bytes = read(file);
    bytes.at(at) ^= 1;
    scratch.write(file, bytes);
  }
  /// Through a link, since flags are split at spaces and the checkout's path may have one.
  std::string first_format(const std::string& name) const {
    fs::create_symlink(TOOLKIT_SOURCE_FOLDER "/tests/fixtures/shards_format_1/" + name,
                       scratch / "old");
    return "--data old";
  }
};

TEST_F(Shards, BoxesTrainAsFromTheirFolder) {
  write_boxes();
  expect_same_training(kShardsSsd, "--data_url data --mindrecord_url packed");
  EXPECT_TRUE(exists(first_shard()));
}

TEST_F(Shards, MasksTrainAsFromTheirFolderAndSoDoThoseOfTheFirstFormat) {
  write_masks();
  pack();
  expect_same_training(kShardsUNet, "--data packed");
  train(kShardsUNet + first_format("masks"), "c");
  EXPECT_TRUE(tensor_bytes("a/last.safetensors") == tensor_bytes("c/last.safetensors"));
}

TEST_F(Shards, PosesTrainAsFromTheirFolderAndSoDoThoseOfTheFirstFormat) {
  write_poses();
  pack();
  expect_same_training(kShardsHrNet, "--shards packed");
  train(kShardsHrNet + first_format("poses"), "c");
  EXPECT_TRUE(tensor_bytes("a/last.safetensors") == tensor_bytes("c/last.safetensors"));
  EXPECT_EQ(events("a", "eval"), events("c", "eval"));
}

TEST_F(Shards, VolumesTrainAsFromTheirFolderAndAreScoredWithoutIt) {
  for (int i = 0; i < 3; ++i) {
    const std::string folder = i < 2 ? "data/train" : "data/val";
    TestVolume volume{.size = {10 + i, 8, 6}, .steps = {{{0, 1, 0}, {-1.5, 0, 0}, {0, 0, 2}}}};
    scratch.write(fmt::format("{}/images/{}.nii", folder, i), volume.nifti());
    volume.value = [=](int x, int y, int /*z*/) { return y < 2 + i ? 1 : 2 * (x / 7); };
    scratch.write(fmt::format("{}/labels/{}.nii", folder, i), volume.nifti());
  }
  pack();
  expect_same_training(kShardsUNet, "--data packed");
  fs::remove_all(scratch / "data");
  EXPECT_EQ(succeed("eval", words("--checkpoint a --data packed --out found --json"))
                .json()["metrics"]["dice"],
            events("a", "eval")[0]["metrics"]["dice"]);
  EXPECT_THAT(listing("found"), Contains("2.nii.gz"));
}

TEST_F(Shards, AreMadeAgainOnlyWhenTheirSourceOrItsClassesChange) {
  write_boxes();
  const Strings only_pack =
      words(std::string(kShardsSsd) +
            "--only_create_dataset True --data_url data --mindrecord_url packed");
  EXPECT_THAT(succeed("train", only_pack).err, HasSubstr("as it has no shards"));
  EXPECT_FALSE(exists("runs"));
  const Strings before = listing("packed");
  fs::copy(scratch / "data", scratch / "copy");
  EXPECT_EQ(pack("copy --out packed")["written"], false);

  // Neither its size nor its time tells.
  const auto time = fs::last_write_time(scratch / "data/1.ppm");
  flip_a_bit("data/1.ppm", 100);
  fs::last_write_time(scratch / "data/1.ppm", time);
  EXPECT_THAT(succeed("data", words("check packed")).err,
              HasSubstr("data has changed since it was packed"));
  EXPECT_THAT(succeed("train", only_pack).err, HasSubstr("as the data has changed"));
  EXPECT_NE(listing("packed"), before);
  EXPECT_EQ(listing("packed").size(), before.size());

  EXPECT_THAT(error_of("data", words("check packed --set data.classes=dog,cat")),
              HasSubstr("packed with the classes cat,dog"));
  EXPECT_EQ(pack("data --out packed --set data.classes=dog,cat")["written"], true);
}

TEST_F(Shards, NoticeAChangeToFilesThatTheGivenOneLeadsTo) {
  scratch.write_image("set/images/train/a.ppm");
  scratch.write_image("set/images/train/b.ppm");
  scratch.write("set/labels/train/a.txt", "0 0.5 0.5 0.2 0.2\n");
  scratch.write("set/data.yaml", "train: images/train\nnames: [cat]\n");
  const auto objects = [&] {
    return pack("set/data.yaml --out packed")["splits"]["train"]["objects"];
  };
  EXPECT_EQ(objects(), 1);
  EXPECT_EQ(pack("set/data.yaml --out packed")["written"], false);
  scratch.write("set/labels/train/b.txt", "0 0.5 0.5 0.2 0.2\n");
  EXPECT_EQ(objects(), 2);

  scratch.write("set/list.txt", "images/train/a.ppm 1,1,20,20,1\n");
  pack("set/list.txt --out listed");
  scratch.write("set/classes.txt", "cat\n");
  EXPECT_EQ(pack("set/list.txt --out listed")["written"], true);
}

TEST_F(Shards, DamageIsNamedAndMendedByPackingAgain) {
  write_masks();
  pack();
  const std::string shard = first_shard();
  const std::string whole = read(shard);
  const Strings training =
      words(std::string(kShardsUNet) + "--data packed --epochs 1 --batch-size 2");
  const auto expect_caught = [&](const std::string& file, const std::string& flaw) {
    EXPECT_THAT(error_of("train", training), AllOf(HasSubstr(file), HasSubstr(flaw)));
    EXPECT_EQ(pack()["written"], true) << flaw;
    EXPECT_TRUE(read(shard) == whole) << flaw;
  };
  flip_a_bit(shard, 600);  // A pixel, so the image still decodes.
  expect_caught(shard, "a checksum does not match");
  scratch.write(shard, whole.substr(0, 1024));
  expect_caught(shard, "the shard has 1024 bytes");
  fs::remove(scratch / shard);
  expect_caught(shard, "the shard is missing");
  flip_a_bit("packed/shards.jsonl", read("packed/shards.jsonl").size() - 3);
  expect_caught("shards.jsonl", "it is damaged");

  scratch.write("packed/shards.jsonl", "{\"format\": \"toolkit-shards\", \"version\": 2}\n");
  EXPECT_THAT(error_of("train", training), HasSubstr("its format is 2"));
  EXPECT_THAT(error_of("data", words("pack data --out packed")), HasSubstr("upgrade the toolkit"));
}

TEST_F(Shards, AFailedPackingLeavesTheEarlierOnesAndSkipBadLeavesTheSampleOut) {
  write_boxes();
  pack();
  const Strings before = listing("packed");
  const std::string index = read("packed/shards.jsonl");
  scratch.write("data/5.ppm", read("data/5.ppm").substr(0, 200));
  EXPECT_THAT(error_of("data", words("pack data --out packed")), HasSubstr("5.ppm"));
  EXPECT_EQ(listing("packed"), before);
  EXPECT_EQ(read("packed/shards.jsonl"), index);
  EXPECT_EQ(pack("data --out packed --skip-bad")["splits"]["val"]["samples"], 1);

  for (const auto& [flags, reason] : {std::pair{"data", "with --out DIR"},
                                      {"data --out data", "a folder of their own"},
                                      {"data --out data/0.ppm", "it is a file"},
                                      {"packed --out again", "packed already"}}) {
    EXPECT_THAT(error_of("data", Strings{"pack"} + words(flags)), HasSubstr(reason));
  }
}

TEST_F(Shards, AreMadeOnceByProcessesThatStartTogether) {
  write_boxes();
  std::deque<Process> packers;
  for (int i = 0; i < 3; ++i) {
    packers.emplace_back(
        ProcessOptions{.arguments = {fs::path(TOOLKIT_COMMAND_FOLDER) / "toolkit-data", "pack",
                                     scratch / "data", "--out", scratch / "packed", "--json"},
                       .environment = {{"XDG_CACHE_HOME", scratch / "cache"}},
                       .capture = true});
  }
  int writers = 0;
  for (Process& packer : packers) {
    ASSERT_EQ(packer.wait(), 0) << packer.errors();
    writers += Json::parse(packer.output())["written"].get<bool>() ? 1 : 0;
  }
  EXPECT_EQ(writers, 1);
}

}  // namespace
}  // namespace toolkit::test
