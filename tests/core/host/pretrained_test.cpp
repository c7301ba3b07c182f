#include "host/network/pretrained.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include "host/infer/windows.hpp"
#include "host/weights/checkpoint.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class PretrainedWeights : public HostTest {
 protected:
  static constexpr double kFresh = -1;

  Strings names_after_loading(const Strings& names) const {
    Tensors tensors;
    for (const std::string& name : names) tensors[name] = at::ones({1});
    write_safetensors(scratch / "bare.safetensors", {tensors, {}});
    Strings loaded;
    for (const auto& [name, tensor] :
         load_checkpoint_or_weights(scratch / "bare.safetensors").model)
      loaded.push_back(name);
    return loaded;
  }

  /// Starts a model for the task `now`, whose first values are kFresh, from one for the task
  /// `then`, in which every row holds its own number. Gives each row's last value.
  std::map<std::string, Numbers> rows_after_loading(const std::string& plugin,
                                                    const std::string& model,
                                                    const std::string& then,
                                                    const std::string& now) {
    const std::string file = scratch / "trained.safetensors";
    const Recipe chosen =
        recipe(plugin, fmt::format("{{model: {{{}}}, weights: '{}'}}", model, file));
    const auto task = [](const std::string& keys) {
      return yaml("{channels: 3, input_size: [32, 32], " + keys + "}");
    };
    Checkpoint trained{chosen.tree(), task(then), Json::object(), {}};
    const Model before(session, chosen.at("model"), task(then));
    for (const Slot& slot : before.state().slots()) {
      at::Tensor& value = trained.model[slot.name] = at::zeros(slot.shape);
      if (value.dim() > 0)
        value.view({value.size(0), -1}).add_(at::arange(value.size(0)).unsqueeze(1));
    }
    save_checkpoint(file, trained);

    Model after(session, chosen.at("model"), task(now));
    after.state().initialize(std::nullopt);
    for (const auto& [name, value] : after.state().tensors()) value.fill_(kFresh);
    load_pretrained(session, chosen, after);
    std::map<std::string, Numbers> rows;
    for (const auto& [name, value] : after.state().tensors()) {
      if (value.dim() > 0) rows[name] = numbers(value.reshape({value.size(0), -1}).select(1, -1));
    }
    return rows;
  }
};

TEST_F(PretrainedWeights, LoseTheirWrappersInAnyNesting) {
  for (const std::string prefix : {"_orig_mod.", "module._orig_mod.", "_orig_mod.module.",
                                   "module.module.", "module.partitions.3._orig_mod."}) {
    EXPECT_THAT(names_after_loading({prefix + "a.module.w", prefix + "b"}),
                ElementsAre("a.module.w", "b"))
        << prefix;
  }
  EXPECT_THAT(names_after_loading({"body._orig_mod.w", "head.w"}), ElementsAre("body.w", "head.w"));
  EXPECT_THAT(names_after_loading({"module.w", "n_averaged"}), ElementsAre("w"));
  EXPECT_THAT(names_after_loading({"head.w", "module.w"}), ElementsAre("head.w", "module.w"));
}

TEST_F(PretrainedWeights, AUNetsClassesKeepTheirRowsWhenOthersMoveComeOrGo) {
  for (const auto& [classes, expected] : {std::pair{"[spleen, liver]", Numbers{0, 2, 1}},
                                          {"[kidney, Spleen, liver]", {0, kFresh, 2, 1}},
                                          {"[spleen]", {0, 2}},
                                          {"[spleen, kidney]", {0, 2, kFresh}}}) {
    auto rows = rows_after_loading("unet_pipe", "n_feat: 4, depth: 1", "classes: [liver, spleen]",
                                   std::string("classes: ") + classes);
    EXPECT_EQ(rows["decoder_1_out.weight"], expected) << classes;
    EXPECT_EQ(rows["decoder_1_out.bias"], expected) << classes;
    EXPECT_THAT(rows["encoder_0_Conv_conv.weight"], ElementsAre(0, 1, 2, 3));
  }
}

TEST_F(PretrainedWeights, ADetectorsClassesKeepTheirRowsForEveryAnchor) {
  for (const auto& [plugin, layer, anchors] :
       {std::tuple{"ssd_mobilenet_v2", "multi_box.multi_cls_layers.0.3", 3},
        {"ssd_mobilenet_v1_fpn", "multi_box.cls_layers.0", 6}}) {
    Numbers expected;
    for (int anchor = 0; anchor < anchors; ++anchor)
      expected.insert(expected.end(), {3.0 * anchor, 3.0 * anchor + 2, kFresh, 3.0 * anchor + 1});
    auto rows = rows_after_loading(plugin, "", "classes: [cat, dog]", "classes: [dog, fox, cat]");
    for (const char* part : {".weight", ".bias"})
      EXPECT_EQ(rows[std::string(layer) + part], expected) << plugin;
  }
}

TEST_F(PretrainedWeights, JointsKeepTheirRowsByName) {
  const auto task = [](const std::string& names) {
    return "classes: [person], skeleton: {annotated_joints: 0, least_visibility: 1, names: " +
           names + "}";
  };
  auto rows = rows_after_loading(
      "hrnet",
      "modules: [1, 1, 1], channels2: [4, 4], channels3: [4, 4, 4], channels4: [4, 4, 4, 4]",
      task("[head, belly, tail, head]"), task("[tail, head, fin, head, belly]"));
  EXPECT_THAT(rows["final_layer.weight"], ElementsAre(2, 0, kFresh, 3, 1));
}

class CropWindows : public HostTest {
 protected:
  Sizes window(const std::string& keys, Sizes shape) const {
    shape.insert(shape.begin(), 1);
    return WindowPolicy(recipe("unet_pipe", keys), {{"size_multiple", 8}})
        .window_for({{{"image", at::zeros(shape), TK_ROLE_IMAGE}}, {}});
  }
};

TEST_F(CropWindows, HaveTheSizeThatTrainingGaveTheNetwork) {
  const auto crop = [](const std::string& size) {
    return "transforms: {patches: {size: " + size + "}}";
  };
  EXPECT_THAT(window(crop("[16, 20]"), {64, 64}), ElementsAre(16, 24));
  EXPECT_THAT(window(crop("[-1, 16, 16]"), {40, 64, 8}), ElementsAre(40, 16, 16));
  EXPECT_THAT(window(crop("16"), {16, 16}), IsEmpty());
  EXPECT_THAT(window(crop("-1"), {64, 64}), IsEmpty());
  EXPECT_THAT(window(crop("16") + "\neval: {window: 32}", {64, 64}), ElementsAre(32, 32));
  EXPECT_THAT(window(crop("16") + "\neval: {crop_transform: none}", {64, 64}), IsEmpty());
}

class ClassMaskFilters : public HostTest {};

TEST_F(ClassMaskFilters, KeepOnlyWhatIsProbableAndWanted) {
  // The probabilities of the background, a and b, at four pixels.
  const at::Tensor logits =
      tensor({0.7, 0.1, 0.2, 0.0001, 0.2, 0.6, 0.3, 0.0499, 0.1, 0.3, 0.5, 0.95}, {3, 1, 4}).log();
  for (const auto& [options, expected] : {std::pair{"", Numbers{0, 1, 2, 2}},
                                          {"score_threshold: 0.55", {0, 1, 0, 2}},
                                          {"score_threshold: 0.15", {1, 1, 2, 2}},
                                          {"classes: [b]", {0, 0, 2, 2}}}) {
    const Codec codec(session, yaml(fmt::format("{{use: class_masks, {}}}", options)),
                      yaml("classes: [a, b]"));
    EXPECT_EQ(numbers(codec.decode({}, {{{"logits", logits}}, {}}), "mask"), expected) << options;
  }
}

}  // namespace
}  // namespace toolkit::test
