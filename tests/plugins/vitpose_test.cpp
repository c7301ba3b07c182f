// ViTPose, from small folders as transformers saves them. tests/parity/vitpose.py has the figures.
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "host/infer/map_back.hpp"
#include "host/network/network.hpp"
#include "host/network/pretrained.hpp"
#include "support/query_test.hpp"

namespace toolkit::test {
namespace {

class VitPoses : public QueryTest {
 protected:
  void start_from(const std::string& name) {
    golden = figures_of("vitpose")[name];
    documents = golden["documents"];
    tensors = tensors_of(golden);
  }
  Checkpoint open() { return open_folder(documents, tensors); }

  static void fill(Model& model, const Tensors& values) {
    model.state().initialize(0);
    for (const auto& [name, value] : model.state().tensors()) {
      if (value.is_floating_point()) value.copy_(values.at(name));
    }
  }

  void expect_transformers_poses(const std::string& name) {
    start_from(name);
    const Checkpoint checkpoint = open();
    Network network(session, Recipe(checkpoint.recipe, registry), checkpoint.description);
    fill(network.model(), checkpoint.model);
    Numbers corners;
    for (const Numbers box : golden["boxes"])
      corners.insert(corners.end(), {box[0], box[1], box[0] + box[2], box[1] + box[3]});
    Record source = boxes_sample(101, 75, corners, {0, 0});
    field(source, "image").copy_(formula_noise("picture", {3, 75, 101}).add(1).mul(127.5));

    const std::vector<Record> crops = network.prepare(source, {}, false);
    const Field images =
        image_field(at::stack({field(crops.at(0), "image"), field(crops.at(1), "image")}));
    expect_outputs({{images}, {}}, golden["prepared"], 1e-5);
    const Record outputs = network.model().forward({{images}, {}}, {});
    expect_outputs(outputs, golden["maps"], 1e-4);
    const at::Tensor expected = tensor(golden["joints"], {2, 17, 3});
    for (const int64_t i : {0, 1}) {
      const Record found =
          network.decode(crops[i], {{{"heatmaps", field(outputs, "heatmaps")[i]}}, {}});
      const at::Tensor joints = field(found, "keypoints")[0];
      const at::Tensor map = field(crops[i], "to_source").to(at::kFloat).slice(0, 0, 2);
      const at::Tensor places =
          joints.slice(1, 0, 2).mm(map.slice(1, 0, 2).t()).add(map.select(1, 2));
      for (int64_t j = 0; j < 17; ++j) {
        const at::Tensor theirs = expected[i][j].slice(0, 0, 2);
        if (theirs.abs().max().item<double>() < 1000) {
          EXPECT_THAT(numbers(places[j].sub(0.5)), Near(numbers(theirs), 0.1)) << j;
        } else {  // From a flat peak, transformers steps far away. Ours stays in the crop.
          EXPECT_THAT(numbers(joints[j].slice(0, 0, 2)), Near({24, 32}, 32)) << j;
        }
      }
      EXPECT_THAT(numbers(joints.select(1, 2)), Near(numbers(expected[i].select(1, 2)), 1e-3));
    }
  }

  Model tiny(const std::string& options, const std::string& size) {
    return {session, yaml("{use: vitpose, width: 24, layers: 2, heads: 3, " + options + "}"),
            yaml("input_size: " + size)};
  }

  Json golden, documents;
  Tensors tensors;
};

TEST_F(VitPoses, TheSimpleDecoderFindsTransformersJoints) { expect_transformers_poses("simple"); }

TEST_F(VitPoses, TheClassicDecoderDoesTooWithTheFirstExpert) {
  expect_transformers_poses("experts");
}

TEST_F(VitPoses, OnDinov2ATrainingPassIsTransformers) {
  golden = figures_of("vitpose")["dinov2"];
  Model model = tiny("drop_path: 0", "[48, 48]");
  fill(model, tensors_of(golden));
  const Field image = image_field(formula_noise("input", {2, 3, 48, 48}).to(at::kFloat));
  const Record outputs = model.forward({{image}, {}}, {.training = true});
  expect_outputs(outputs, golden["maps"], 1e-4);
  const at::Tensor& maps = field(outputs, "heatmaps");
  maps.backward(formula_noise("maps", maps.sizes()).to(at::kFloat));
  EXPECT_EQ(model.state().trainable().size(), golden["gradients"].size());
  for (const Slot* slot : model.state().trainable()) {
    const Json& expected = golden["gradients"].at(slot->name);
    expect_gradient(slot->name, slot->value.grad(), expected,
                    1e-3 * expected[0].get<double>() + 1e-3);
  }
}

TEST_F(VitPoses, EachSizeHasItsPublishedShape) {
  for (const auto& [size, width, layers] :
       {std::tuple<const char*, int64_t, int64_t>{"small", 384, 12},
        {"base", 768, 12},
        {"large", 1024, 24},
        {"huge", 1280, 32}}) {
    const Model model(session, {{"use", "vitpose"}, {"size", size}, {"trunk", "vitpose"}},
                      yaml("input_size: [256, 192]"));
    const int64_t trunk = layers * (12 * width + 13) * width + (769 + 193 + 2) * width;
    const int64_t head = (width + 256) * 256 * 16 + 4 * 256 + 17 * 257;
    EXPECT_EQ(model.state().parameter_count(), trunk + head) << size;
  }
}

TEST_F(VitPoses, ASampleSkipsTheLastLayersBranchesByChanceAndOnlyInTraining) {
  Model model = tiny("drop_path: 0.5, decoder: simple", "[16, 16]");
  model.state().initialize(0);
  const Record batch{{image_field(at::ones({400, 3, 16, 16}))}, {}};
  const auto counts = [&](bool training) {
    std::map<int64_t, int> found;
    const at::Tensor maps = field(model.forward(batch, {.training = training}), "heatmaps");
    for (const double sum : numbers(maps.abs().sum({1, 2, 3}))) ++found[std::llround(sum * 1e5)];
    return found;
  };
  EXPECT_EQ(counts(false).size(), 1);
  const auto kinds = counts(true);
  EXPECT_EQ(kinds.size(), 4);
  for (const auto& [kind, count] : kinds) EXPECT_NEAR(count, 100, 35);
}

TEST_F(VitPoses, CocosJointsAreAPersonsAndOthersKeepTheirNames) {
  start_from("simple");
  const Json coco = open().description;
  EXPECT_EQ(coco["classes"], Json{"person"});
  EXPECT_EQ(coco["skeleton"], tiny("", "[16, 16]").description()["skeleton"]);
  documents["config.json"]["id2label"] = {{"0", "snout"}, {"1", "L_fin"}, {"2", "R_fin"}};
  for (const char* name : {"head.conv.weight", "head.conv.bias"})
    tensors[name] = tensors[name].slice(0, 0, 3).clone();
  const Json fish = open().description;
  EXPECT_EQ(fish["classes"], Json{"object"});
  EXPECT_EQ(fish["skeleton"]["names"], yaml("[snout, L_fin, R_fin]"));
  EXPECT_EQ(fish["skeleton"]["flip_pairs"], yaml("[[1, 2]]"));
}

TEST_F(VitPoses, AVariantThatItDoesNotImplementIsRefusedByName) {
  start_from("experts");
  const Json usual = documents;
  for (const auto& [change, reason] :
       {std::pair("{config.json: {scale_factor: 2}}", "'scale_factor'"),
        {"{config.json: {backbone_config: {model_type: resnet}}}", "'model_type'"},
        {"{config.json: {backbone_config: {patch_size: 14}}}", "'patch_size'"},
        {"{config.json: {backbone_config: {qkv_bias: false}}}", "'qkv_bias'"},
        {"{config.json: {use_simple_decoder: true}}", "head.conv.weight is [17, 256, 1, 1]"},
        {"{preprocessor_config.json: {size: {height: 256}}}", "'image_size'"}}) {
    documents = usual;
    documents.merge_patch(yaml(change));
    EXPECT_THAT(refusal([&] { open(); }), HasSubstr(reason));
  }
  documents = usual;
  tensors["backbone.encoder.layer.1.mlp.experts.0.weight"] = at::zeros({8, 5});
  EXPECT_THAT(refusal([&] { open(); }), HasSubstr("experts.0.weight does not fit"));
}

TEST_F(VitPoses, ATrunkOfAnotherPatchAndGridIsResampled) {
  // The table has the class token's row, and then x in one channel and y in the next.
  at::Tensor table = at::zeros({1, 1 + 12 * 12, 24});
  table[0][0].fill_(7);
  table[0].slice(0, 1).select(1, 0).copy_(at::arange(144).remainder(12));
  table[0].slice(0, 1).select(1, 1).copy_(at::arange(144).floor_divide(12));
  const at::Tensor kernel = formula_noise("kernel", {24, 3, 14, 14}).to(at::kFloat);
  write_safetensors(scratch / "trunk.safetensors",
                    {{{"embeddings.position_embeddings", table},
                      {"embeddings.patch_embeddings.projection.weight", kernel}},
                     {}});
  Model model = tiny("", "[96, 192]");
  model.state().initialize(0);
  load_pretrained(session, recipe("vitpose", "backbone: " + scratch / "trunk.safetensors"), model);

  const Tensors loaded = model.state().tensors();
  const at::Tensor rows = loaded.at("backbone.embeddings.position_embeddings")[0];
  EXPECT_THAT(numbers(rows[0]), Near(Numbers(24, 7)));
  // Of 6 x 12 cells, that at (5, 2) lies between the former rows 4 and 5.
  EXPECT_THAT(numbers(rows[1 + 2 * 12 + 5].slice(0, 0, 3)), Near({5, 4.5, 0}));
  // A patch of one colour gets the same response.
  EXPECT_THAT(
      numbers(loaded.at("backbone.embeddings.patch_embeddings.projection.weight").sum({2, 3})),
      Near(numbers(kernel.sum({2, 3})), 1e-4));
}

TEST_F(VitPoses, AFoldersTableIsResampledFromItsOwnGridEvenIfTheLengthIsTheSame) {
  start_from("simple");
  at::Tensor& table = tensors["backbone.embeddings.position_embeddings"];
  table[0].slice(0, 1).copy_(at::arange(12).floor_divide(3).unsqueeze(1));  // Each cell's y.
  open();
  Model model = tiny("trunk: vitpose, decoder: simple", "[48, 64]");
  model.state().initialize(0);
  load_pretrained(session, recipe("vitpose", "weights: " + scratch / "hub"), model);
  const at::Tensor rows = model.state().tensors().at("backbone.embeddings.position_embeddings")[0];
  EXPECT_THAT(numbers(rows.select(1, 0).slice(0, 5, 9)), Near(Numbers(4, 1.5)));
}

}  // namespace
}  // namespace toolkit::test
