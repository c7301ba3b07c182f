// Every flag of the four original scripts: SSD's, PraNet's, LAMP's and AlphaPose's.
#include <set>

#include "host/base/yaml.hpp"
#include "host/distributed/launch.hpp"
#include "host/manifest/registry.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

/// Flags, after any NAME=VALUE of the environment, and what they must lead to.
using Rows = std::vector<std::pair<std::string, std::string>>;

struct Script {
  std::string plugin;
  std::string flags;  ///< All that its argument parsers have.
  /// The recipe keys that change, with their values; no other may. Under `place` is the process's
  /// place in the run. With `out`, a short run must write that file instead, and say `says`.
  Rows effects;
  Rows refusals;  ///< With words of the error, which name the replacement.
};

std::ostream& operator<<(std::ostream& out, const Script& script) { return out << script.plugin; }

const Script kSsd{
    "ssd_resnet34",
    "--data_url --train_url --mindrecord_url --run_online --eval_callback --run_platform "
    "--only_create_dataset --distribute --device_id --device_num --lr --mode --dataset "
    "--epoch_size --batch_size --pre_trained --pre_trained_epoch_size --save_checkpoint_epochs "
    "--loss_scale --filter_weight --freeze_layer",
    {{"--data_url /coco --mindrecord_url /cache", "data.path: /coco, data.shards: /cache"},
     {"--run_online True --data_url s3://bucket/coco", "data.path: 's3://bucket/coco'"},
     {"--eval_callback True --mode sink", "eval.every: 10, log.every: 0"},
     {"--eval_callback False --mode step", "eval.enabled: false, log.every: 1"},
     {"--run_platform GPU --device_id 3", "device: cuda, device_index: 3"},
     {"RANK_SIZE=4 --distribute True", "place.size: 4, parallel.nproc: 4"},
     {"--device_num 2", "place.size: 2, parallel.nproc: 2"},
     {"--lr 0.075 --epoch_size 7 --batch_size 5 --save_checkpoint_epochs 2 --dataset voc",
      "optimizer.lr: 0.075, train.epochs: 7, train.batch_size: 5, checkpoint.every: 2, "
      "dataset.use: voc"},
     {"--dataset other --loss_scale 1024", "dataset.use: text_boxes, precision.loss_scale: '1024'"},
     {"--pre_trained /w --pre_trained_epoch_size 3 --filter_weight True",
      "weights: /w, backbone: none, train.strict_weights: true, train.epochs_done: 3, "
      "train.skip_weights: [multi_box.*_layers]"},
     {"--freeze_layer backbone", "train.freeze: [backbone]"},
     {"RANK_SIZE=4 --run_platform CPU --distribute False --run_online False --filter_weight False "
      "--only_create_dataset False --freeze_layer none",
      "device: cpu"},
     {"--train_url there --set input_size=32", "out: there/last.safetensors"},
     {"--only_create_dataset True --data_url list.txt --mindrecord_url packed",
      "out: packed/shards.jsonl"}},
    {{"--run_platform Ascend", "--device cpu"}, {"--dataset cocoo", "did you mean 'coco'"}}};

const std::string kRuntimeFlags =
    " --world-size --rank --multiprocessing-distributed --dist-url --dist-backend --addr --device "
    "--amp --opt-level --loss-scale --seed";

/// `list` is the script's spelling of --device-list.
Rows runtime_effects(const std::string& list) {
  return {{"--world-size 3 --rank 2 --addr 127.0.0.2 --dist-backend gloo --seed 5",
           "place.size: 3, place.rank: 2, place.host: 127.0.0.2, place.port: 29500, "
           "place.backend: gloo, seed: 5"},
          {"--world-size 2 --rank 1 --multiprocessing-distributed --device gpu --dist-url "
           "tcp://127.0.0.3:23456 " +
               list + " 4,5,6",
           "place.size: 6, place.rank: 3, place.host: 127.0.0.3, place.port: 23456, "
           "parallel.nproc: 3, device: gpu, devices: [4, 5, 6]"},
          {"--amp --opt-level O1 --loss-scale -1",
           "precision.amp: true, precision.level: O1, precision.loss_scale: '-1'"}};
}

const Rows kRuntimeRefusals{{"--device npu", "--device cpu"},
                            {"--dist-backend hccl", "nccl for GPUs, or gloo"}};

const Script kPraNet{
    "pranet",
    "--epoch --lr --batchsize --trainsize --clip --decay_rate --decay_epoch --train_path "
    "--train_save --resume --pretrained -j --workers --gpu --device_list --prof --testsize "
    "--pth_path" +
        kRuntimeFlags,
    runtime_effects("--device_list") +
        Rows{{"--epoch 3 --lr 0.5 --trainsize 64 --clip 0.25 --decay_rate 0.75 --decay_epoch 7 "
              "--train_path /polyps --gpu 2 --workers 6",
              "train.epochs: 3, optimizer.lr: 0.5, input_size: [64], train.clip_value: 0.25, "
              "schedule.factor: 0.75, schedule.every: 7, data.path: /polyps, device_index: 2, "
              "workers: 6"},
             {"--batchsize 9 -j 7 --nproc 2",
              "train.batch_size: 4, workers: 4, place.size: 2, parallel.nproc: 2"},
             {"--pretrained", "weights: ./snapshots/PraNet_Res2Net/PraNet-19.pth, backbone: none"},
             {"--testsize 96 --pth_path /w", "input_size: [96], weights: /w, backbone: none"},
             {"--train_save mine --trainsize 32", "out: snapshots/mine/last.safetensors"},
             {"--resume snapshots/mine --epoch 9 --out next",
              "out: next/last.safetensors, says: Resuming after step 0"},
             {"--prof --trainsize 32", "out: output.prof"}},
    kRuntimeRefusals +
        Rows{{"--resume checkpoint.pth.tar", "--weights FILE --set train.epochs_done=N"}}};

const Script kUNet{
    "unet_pipe",
    "--n_feat --crop_size --bs --ep --lr --optimizer --pretrain",
    {{"--n_feat 64 --crop_size 64,64,32 --bs 4 --ep 3 --lr 0.5 --optimizer Momentum --pretrain /w",
      "model.n_feat: 64, transforms.patches.size: [64, 64, 32], train.one_source: true, "
      "train.batch_size: 4, train.epochs: 3, optimizer.lr: 0.5, optimizer.name: sgd, weights: /w"},
     {"--crop_size -1,-1,-1 --optimizer RMSprop", ""}},
    {{"--optimizer adam", "rmsprop, momentum"}}};

const Script kPose{
    "simplepose",
    "--cfg --exp-id --device-list --nThreads --snapshot --launcher --sync --detector --board "
    "--debug --map --gpus --batch --num_workers --flip-test --oks-nms --ppose-nms" +
        kRuntimeFlags,
    runtime_effects("--device-list") +
        Rows{{"--nThreads 5 --snapshot 3 --sync --detector /people",
              "workers: 5, checkpoint.every: 3, eval.every: 3, parallel.sync_norm: true, "
              "detector.source: /people"},
             {"--snapshot 0 --debug", "checkpoint.every: 0, eval.enabled: false, log.pictures: 10"},
             {"--no-board --no-map", "log.tensorboard: false, eval.enabled: false"},
             {"--config quiet.yaml --board --map", ""},
             {"RANK=0 WORLD_SIZE=1 SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_LOCALID=1 --launcher slurm",
              "place.size: 2, place.rank: 1, place.port: 29500, parallel.nproc: 2"},
             {"SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_LOCALID=1 --launcher none", ""},
             {"--gpus 1,2 --batch 7 --num_workers 3 --flip-test",
              "devices: [1, 2], eval.batch_size: 7, workers: 3, codec.flip_test: true"},
             {"--cfg alphapose.yaml",
              "input_size: [128, 96], train.epochs: 270, codec.sigma: 3, original_recipe: true, "
              "transforms.normalize.mean: [0.406, 0.457, 0.480], transforms.normalize.std: [1, 1, "
              "1]"},
             {"--oks-nms", "codec.oks_nms: true"},
             {"--ppose-nms --gpus -1", "codec.parametric_nms: true, device: cpu"},
             {"--exp-id mine --set input_size=32", "out: exp/mine/last.safetensors"}},
    kRuntimeRefusals + Rows{{"--detector yolo", "the checkpoint of any detection plugin"}}};

class ScriptFlags : public CommandTest, public ::testing::WithParamInterface<Script> {
 protected:
  ScriptFlags() {
    scratch.write_image("a.png");
    scratch.write("list.txt", "a.png 10,10,60,70,1\n");
    // Without data, the small run's recipe would apply.
    const std::string real = "data: {path: /absent}\nthreads: 1\n";
    scratch.write("real.yaml", real);
    scratch.write("quiet.yaml", real + "log: {tensorboard: false}\neval: {enabled: false}");
    scratch.write("alphapose.yaml", R"(
      {DATASET: {TRAIN: {TYPE: Mscoco, ROOT: /absent, IMG_PREFIX: train, ANN: train.json,
                         AUG: {FLIP: true, ROT_FACTOR: 40, SCALE_FACTOR: 0.3}}},
       DATA_PRESET: {TYPE: simple, SIGMA: 3, NUM_JOINTS: 17, IMAGE_SIZE: [128, 96], HEATMAP_SIZE: [32, 24]},
       MODEL: {TYPE: SimplePose, NUM_LAYERS: 50, NUM_DECONV_FILTERS: [256, 256, 256]},
       LOSS: {TYPE: MSELoss},
       TRAIN: {BATCH_SIZE: 32, END_EPOCH: 270, OPTIMIZER: adam, LR: 0.001, LR_FACTOR: 0.1,
               LR_STEP: [90, 120], DPG_MILESTONE: 140, DPG_STEP: [160, 190]}})");
    fs::copy(TOOLKIT_SOURCE_FOLDER "/tests/parity/pytorch_files/zip_cuda.pth.tar",
             scratch / "checkpoint.pth.tar");
  }

  Strings arguments(const std::string& flags) const {
    return split(fmt::format("--plugin {} {}", script.plugin, flags), ' ');
  }

  /// The recipe as a process takes it, under the variables that `row` starts with.
  Json resolved(const std::string& row) const {
    const size_t first_flag = row.find('-');
    const std::string flags = row.substr(first_flag) + " --print-config";
    const Outcome printed = succeed(
        "train", arguments(flags.starts_with("--config") ? flags : "--config real.yaml " + flags));
    const Recipe recipe(parse_yaml(printed.out, "the output"), registry);
    const Launch launch = Launch::from(recipe, 1, [&](const std::string& name) -> std::string {
      for (const std::string& word : split(row.substr(0, first_flag), ' ')) {
        if (word.starts_with(name + "=")) return word.substr(name.size() + 1);
      }
      return "";
    });
    Json tree = share_of_rank(recipe, launch, registry).to_store();
    tree["place"] = {{"rank", launch.rank},
                     {"size", launch.size},
                     {"host", launch.host},
                     {"port", launch.port},
                     {"backend", launch.backend}};
    if (tree["dataset"].is_object()) tree["dataset"] = {{"use", tree["dataset"]["use"]}};
    return tree;
  }

  /// "./" stands for the current folder.
  Json changed(Json tree, const Json& changes) const {
    for (const auto& [key, value] : changes.items()) {
      const std::string text = to_display(value);
      tree[Json::json_pointer("/" + join(split(key, '.'), "/"))] =
          text.starts_with("./") ? Json(scratch / text.substr(2)) : value;
    }
    return tree;
  }

  void expect_run(const std::string& flags, const Json& effect) const {
    ASSERT_FALSE(exists(effect["out"]));
    const Outcome outcome = succeed(
        "train", arguments(flags + " --max-steps 0 --no-eval --batch-size 2 --threads 2 --set "
                                   "train.freeze=backbone"));
    EXPECT_TRUE(exists(effect["out"]));
    EXPECT_THAT(outcome.err, HasSubstr(effect.value("says", "")));
    EXPECT_FALSE(exists("runs"));
  }

  const Script& script = GetParam();
  Registry registry{{TOOLKIT_PLUGIN_FOLDER}};
};

INSTANTIATE_TEST_SUITE_P(All, ScriptFlags, ::testing::Values(kSsd, kPraNet, kUNet, kPose));

TEST_P(ScriptFlags, EachHasItsEffectAndNoOther) {
  const Json plain = resolved("--json");
  for (const auto& [flags, effect] : script.effects) {
    SCOPED_TRACE(flags);
    const Json changes = parse_yaml("{" + effect + "}", "the table");
    if (changes.contains("out")) {
      expect_run(flags, changes);
      continue;
    }
    for (const auto& [key, value] : changes.items())
      EXPECT_NE(changed(plain, {{key, value}}), plain) << key << " has that value anyway";
    EXPECT_EQ(Json::diff(changed(plain, changes), resolved(flags)), Json::array());
  }
}

TEST_P(ScriptFlags, ThoseThatCannotApplyNameTheirReplacement) {
  for (const auto& [flags, words] : script.refusals)
    EXPECT_THAT(error_of("train", arguments(flags)), HasSubstr(words)) << flags;
}

TEST_P(ScriptFlags, TheTableHasThemAll) {
  std::set<std::string> tested;
  for (const auto& [flags, outcome] : script.effects + script.refusals) {
    for (const std::string& word : split(flags, ' ')) tested.insert(word);
  }
  EXPECT_THAT(split(script.flags, ' '), ::testing::IsSubsetOf(tested));
  for (const Alias& alias : registry.plugin(script.plugin).manifest.aliases)
    EXPECT_THAT(tested, Contains((alias.flag.size() == 1 ? "-" : "--") + alias.flag));
}

}  // namespace
}  // namespace toolkit::test
