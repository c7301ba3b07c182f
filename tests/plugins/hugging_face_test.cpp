// What the networks of these folders compute is for query_models_test.cpp.
#include <ATen/ops/arange.h>

#include "host/network/pretrained.hpp"
#include "support/query_test.hpp"

namespace toolkit::test {
namespace {

class HuggingFaceFolders : public QueryTest {
 protected:
  static constexpr double kUntouched = -1;

  void start_from(const std::string& name) {
    const Json golden = figures_of(name);
    documents = golden["documents"];
    tensors = tensors_of(golden);
  }
  Json& config() { return documents["config.json"]; }
  Checkpoint open() { return open_folder(documents, tensors); }
  std::string why_refused() {
    return refusal([&] { open(); });
  }

  static bool has_class_rows(const std::string& name) {
    return name.find("class") != std::string::npos || name.find("enc_score") != std::string::npos;
  }
  /// In place of the three classes. Every value in a head becomes the number of its row.
  void set_labels(const Strings& names) {
    std::map<std::string, std::string> sorted_as_text;
    for (size_t i = 0; i < names.size(); ++i) sorted_as_text[std::to_string(i)] = names[i];
    config()["id2label"] = sorted_as_text;
    for (auto& [name, value] : tensors) {
      if (!has_class_rows(name)) continue;
      const at::Tensor rows = at::arange(value.size(0) - 3 + std::ssize(names)).to(at::kFloat);
      value = value.dim() == 1 ? rows : rows.unsqueeze(1).repeat({1, value.size(1)});
    }
  }
  Strings coco_names() const { return registry.component("model", "dfine").description["classes"]; }

  /// The first value in each row of each head, once a model for those classes has loaded the
  /// folder.
  std::map<std::string, Numbers> heads_for(const Strings& classes) {
    Checkpoint file = open();
    file.recipe["weights"] = scratch / "hub";
    const Recipe chosen(file.recipe, registry);
    Model model(session, chosen.at("model"), {{"channels", 3}, {"classes", classes}});
    model.state().initialize(std::nullopt);
    for (const auto& [name, value] : model.state().tensors()) value.fill_(kUntouched);
    load_pretrained(session, chosen, model);
    std::map<std::string, Numbers> heads;
    for (const auto& [name, value] : model.state().tensors()) {
      if (has_class_rows(name)) {
        heads[name] = numbers(value.reshape({value.size(0), -1}).select(1, 0));
      } else if (value.is_floating_point()) {
        EXPECT_TRUE(value.equal(file.model.at(name))) << name;
      }
    }
    return heads;
  }

  Json documents;
  Tensors tensors;
};

TEST_F(HuggingFaceFolders, ATensorThatIsMissingLeftOverOrOfAnotherShapeIsNamed) {
  start_from("dfine");
  tensors["model.encoder_input_proj.0.1.num_batches_tracked"] = tensor({7}, {}, at::kLong);
  EXPECT_EQ(open().recipe["plugin"], "dfine");
  tensors.erase("model.decoder.reg_scale");
  tensors["model.surplus"] = tensor({1}, {1});
  tensors["model.enc_output.0.bias"] = tensor({1, 2}, {2});
  EXPECT_THAT(why_refused(),
              AllOf(HasSubstr(scratch / "hub"), HasSubstr("model.decoder.reg_scale is missing"),
                    HasSubstr("model.surplus is left over"),
                    HasSubstr("model.enc_output.0.bias is [2] and not [32]")));
}

TEST_F(HuggingFaceFolders, AnotherNetworkOrAnUnsupportedVariantIsRefusedByName) {
  start_from("dfine");
  const Json usual = documents;
  for (const auto& [change, reason] :
       {std::pair("{config.json: {model_type: yolos}}", "is for 'yolos'"),
        {"{config.json: {architectures: [DFineModel]}}", "it is a DFineModel"},
        {"{config.json: {decoder_method: discrete}}", "'decoder_method'"},
        {"{config.json: {eval_size: 640}}", "'eval_size'"},
        {"{config.json: {backbone_config: {hidden_act: gelu}}}", "'hidden_act'"},
        {"{preprocessor_config.json: {resample: 3}}", "'resample'"}}) {
    documents = usual;
    documents.merge_patch(yaml(change));
    EXPECT_THAT(why_refused(), HasSubstr(reason));
  }
}

TEST_F(HuggingFaceFolders, AFolderWithoutWeightsSaysWhichItLacks) {
  scratch.write("bare/config.json", "{}");
  EXPECT_THAT(refusal([&] { load_any_checkpoint(session, scratch / "bare"); }),
              HasSubstr("no model.safetensors or pytorch_model.bin"));
}

TEST_F(HuggingFaceFolders, TheNamesOfAStateDictAndTheHeadsAliasesAreTakenToo) {
  start_from("dfine");
  const Tensors saved = std::exchange(tensors, {});
  for (const auto& [saved_name, value] : saved) {
    std::string name = saved_name;
    for (const auto& [from, to] : {std::pair<std::string, std::string>("out_proj", "o_proj"),
                                   {"fc1", "mlp.layers.0"},
                                   {"fc2", "mlp.layers.1"},
                                   {"encoder.encoder", "encoder.aifi"},
                                   {"model.decoder.bbox_embed", "bbox_embed"}}) {
      if (const size_t place = name.find(from); place != std::string::npos)
        name.replace(place, from.size(), to);
    }
    tensors[name] = value;
  }
  tensors["class_embed.1.bias"] = saved.at("model.decoder.class_embed.1.bias").clone();
  const Tensors opened = open().model;
  EXPECT_EQ(opened.size(), saved.size());
  for (const auto& [name, value] : saved) EXPECT_TRUE(opened.at(name).equal(value)) << name;
}

TEST_F(HuggingFaceFolders, ClassesAreInTheOrderOfTheirNumbersAndNotOfTheirText) {
  start_from("dfine");
  const Strings names = split("l k j i h g f e d c b a", ' ');
  set_labels(names);
  EXPECT_EQ(open().description["classes"], Json(names));
}

TEST_F(HuggingFaceFolders, OfCocos91RowsThoseThatAreNeverLabelledAreLeftOut) {
  start_from("detr");
  Strings names = coco_names();
  Numbers ids;
  for (int id = 0; id < 91; ++id) {
    const std::array unused{0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    if (std::ranges::count(unused, id) == 0) {
      ids.push_back(id);
    } else {
      names.insert(names.begin() + id, "N/A");
    }
  }
  set_labels(names);
  const Checkpoint opened = open();
  EXPECT_EQ(opened.description["classes"], Json(coco_names()));
  EXPECT_EQ(opened.description["category_ids"].get<Numbers>(), ids);
  ids.push_back(91);  // No object.
  EXPECT_EQ(numbers(opened.model.at("class_labels_classifier.bias")), ids);
}

TEST_F(HuggingFaceFolders, FineTuningDfineKeepsEachClassesRowsByEitherSpelling) {
  start_from("dfine");
  Strings names = coco_names();
  names[3] = "motorbike";
  names[57] = "sofa";
  set_labels(names);
  EXPECT_EQ(open().description["classes"], Json(coco_names()));
  const auto heads = heads_for({"couch", "otter", "Motorbike", "cat"});
  EXPECT_EQ(heads.size(), 9);
  for (const auto& [name, rows] : heads) {
    Numbers expected{57, kUntouched, 3, 15};
    if (name == "model.denoising_class_embed.weight") expected.push_back(80);  // Padding.
    EXPECT_EQ(rows, expected) << name;
  }
}

TEST_F(HuggingFaceFolders, FineTuningDetrKeepsTheRowForNoObjectWhateverTheClasses) {
  start_from("detr");
  set_labels({"ant", "bee", "cow"});
  EXPECT_THAT(heads_for({"cow", "otter"}).at("class_labels_classifier.weight"),
              ElementsAre(2, kUntouched, 3));
  EXPECT_THAT(heads_for({"otter"}).at("class_labels_classifier.bias"), ElementsAre(kUntouched, 3));
}

TEST_F(HuggingFaceFolders, AProcessorsAbsentKeysAndOlderSizesMeanWhatTheyDoInTransformers) {
  start_from("dfine");
  documents["preprocessor_config.json"] = Json::object();
  EXPECT_EQ(open().description["input_size"], yaml("[640, 640]"));
  start_from("detr");
  for (const auto& [processor, sides] :
       {std::pair("{}", "[800, 1333]"), {"{size: 600, max_size: 900}", "[600, 900]"}}) {
    documents["preprocessor_config.json"] = yaml(processor);
    EXPECT_EQ(open().recipe["transforms"]["resize"]["sides"], yaml(sides));
  }
}

}  // namespace
}  // namespace toolkit::test
