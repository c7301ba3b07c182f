#include "host/graph/recording.hpp"

#include <thread>

#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>

#include "host/plugin/arguments.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

at::Tensor waves(at::IntArrayRef shape) {
  return at::arange(c10::multiply_integers(shape), at::kFloat).sin().reshape(shape);
}

Record image_batch(at::IntArrayRef shape) { return {{{"image", waves(shape), TK_ROLE_IMAGE}}, {}}; }

/// Runs the steps through LibTorch, which must give the shapes and types that were recorded.
Record play(const Recording& recording, const Record& batch) {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> tensors;
  tensors.reserve(recording.values.size());
  for (const Value& value : recording.values) tensors.push_back(value.constant);
  for (const Port& input : recording.inputs) tensors[input.value] = field(batch, input.name);
  for (const Step& step : recording.steps) {
    torch::jit::Stack stack;
    for (const Operand& operand : step.operands) stack.push_back(argument_for(operand, tensors));
    step.operation.callBoxed(stack);
    const std::vector<at::Tensor> results = to_tensors(stack);
    for (size_t i = 0; i < results.size(); ++i) {
      const Value& value = recording.values[step.results.at(i)];
      EXPECT_EQ(results[i].sizes().vec(), value.sizes) << step.operation.operator_name();
      EXPECT_EQ(results[i].scalar_type(), value.dtype) << step.operation.operator_name();
      tensors[step.results[i]] = results[i];
    }
  }
  Record outputs;
  for (const Port& output : recording.outputs)
    outputs.set({output.name, tensors[output.value], output.role, output.batching});
  return outputs;
}

class Recordings : public HostTest {
 protected:
  const Model& model(const std::string& entry, const std::string& description = "{}") {
    model_.emplace(session, yaml(entry), yaml(description)).state().initialize(1);
    return *model_;
  }
  const Model& quirky(const std::string& quirk) {
    return model("{use: quirks, quirk: " + quirk + "}");
  }

  static void expect_same_as_eager(const Model& model, const Record& batch) {
    const at::NoGradGuard no_grad;
    const Record played = play(record(model, batch), batch);
    const Record eager = model.forward(batch, {});
    ASSERT_EQ(played.fields.size(), eager.fields.size());
    for (const Field& expected : eager.fields) {
      const at::Tensor error = field(played, expected.name).sub(expected.tensor);
      EXPECT_LT(error.norm().item<double>(), 1e-3 * expected.tensor.norm().item<double>())
          << model.label();
      EXPECT_EQ(played.find(expected.name)->role, expected.role);
    }
  }

 private:
  std::optional<Model> model_;
};

TEST_F(Recordings, OfAVitBlockAndAResNetBlockGiveWhatTheyDo) {
  expect_same_as_eager(model("{use: blocks}"), image_batch({2, 3, 16, 12}));
}

TEST_F(Recordings, OfTheBundledModelsGiveWhatTheModelsGive) {
  const std::string task = "{input_size: [32, 64], channels: 3, classes: [a, b]}";
  for (const char* entry : {"{use: ssd_resnet34}", "{use: pranet}", "{use: simplepose}",
                            "{use: fastpose, deformable_stages: [3], modulated: true}",
                            "{use: unet_pipe, n_feat: 8, depth: 2, norm: group}"}) {
    expect_same_as_eager(model(entry, task), image_batch({2, 3, 32, 64}));
  }
  expect_same_as_eager(
      model("{use: unet_pipe, n_feat: 4, depth: 1}", "{axes: 3, channels: 1, classes: [a]}"),
      image_batch({1, 1, 4, 8, 12}));
}

TEST_F(Recordings, CoverOwnOperationsThatAreMadeOfOthersAndRareOperationsAndConstants) {
  for (const char* quirk : {"composite", "rare", "constant", "by_column"})
    expect_same_as_eager(quirky(quirk), image_batch({2, 2, 3, 4}));
}

TEST_F(Recordings, HoldTheModelsOwnTensorsAndNoStepForDropout) {
  const Model& tiny = model("{use: tiny}");
  const Recording recording = record(tiny, {{{"point", waves({4, 2})}}, {}});
  Strings names;
  for (const Step& step : recording.steps) names.push_back(step.operation.schema().name());
  EXPECT_THAT(names, ElementsAre("aten::linear", "aten::batch_norm", "aten::relu", "aten::linear"));
  EXPECT_TRUE(
      recording.steps[0].operands[1].constant.toTensor().is_same(tiny.state().slots()[0].value));
}

TEST_F(Recordings, DependOnlyOnTheFieldsWhoseNumbersOrShapesAreUsed) {
  const auto batch = [](int64_t boxes, int64_t like, int64_t width) {
    return Record{{{"boxes", waves({boxes, 4})},
                   {"image", waves({1, 2, 3, width})},
                   {"like", waves({like, like})}},
                  {}};
  };
  const Recording recording = record(quirky("none"), batch(5, 6, 3));
  ASSERT_EQ(recording.inputs.size(), 2);
  EXPECT_EQ(recording.inputs[0].name, "image");
  EXPECT_EQ(recording.inputs[1].name, "like");
  EXPECT_TRUE(recording.fits(batch(9, 6, 3)));
  EXPECT_FALSE(recording.fits(batch(5, 7, 3)));
  EXPECT_FALSE(recording.fits(batch(5, 6, 4)));
  // The model asks whether there is a field "like".
  EXPECT_FALSE(record(quirky("none"), image_batch({1, 2, 3, 3})).fits(batch(5, 6, 3)));
}

TEST_F(Recordings, AreRefusedWithTheReasonAndTheModelStillRunsEagerly) {
  const Record batch = image_batch({2, 2, 3, 4});
  const at::NoGradGuard no_grad;
  for (const auto& [quirk, reason] : std::map<std::string, std::string>{
           {"reads", "reads numbers that depend on its input"},
           {"swallows", "reads numbers that depend on its input"},
           {"item", "aten::item: it gives a plain number"},
           {"dropout", "aten::dropout draws random numbers"},
           {"noise", "aten::randn draws random numbers"},
           {"nonzero", "aten::nonzero: the shape of its result depends"},
           {"untagged", "aten::where: the shape of its result depends"},
           {"in_place", "aten::relu_ writes to an argument"},
           {"statistics", "aten::batch_norm writes to an argument"},
           {"raw", "in its own operation 'raw_double', it reads numbers"}}) {
    const Model& model = quirky(quirk);
    EXPECT_THAT([&] { record(model, batch); },
                ::testing::ThrowsMessage<Unrecordable>(HasSubstr(reason)));
    EXPECT_TRUE(field(model.forward(batch, {}), "y").is_cpu()) << quirk;
  }
}

TEST_F(Recordings, PassOnWhatIsWrongWithTheInput) {
  const Model& unet = model("{use: unet_pipe, n_feat: 4, depth: 1}", "{channels: 1, classes: [a]}");
  EXPECT_THAT(refusal([&] { record(unet, image_batch({1, 1, 6, 8})); }),
              HasSubstr("sizes must be multiples of 4"));
  EXPECT_THAT(refusal([&] { record(unet, image_batch({1, 3, 8, 8})); }),
              HasSubstr("to have 1 channels, but got 3"));
}

TEST_F(Recordings, LeaveOtherThreadsAlone) {
  const Model& model = quirky("composite");
  const Record batch = image_batch({1, 2, 3, 4});
  const Recording outer = record(
      [&](const Record& symbolic) {
        std::thread([&] { expect_same_as_eager(model, batch); }).join();
        return model.forward(symbolic, {});
      },
      batch);
  EXPECT_EQ(outer.steps.size(), 2);
}

}  // namespace
}  // namespace toolkit::test
