// The SDK against the real host, with this program in a plugin's place.
#include "toolkit/sdk.hpp"

#include <thread>

#include <ATen/core/dispatch/Dispatcher.h>

#include "host/plugin/call.hpp"
#include "host/plugin/tensors.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

using tk::Operation;

class Sdk : public HostTest {
 protected:
  Sdk() {
    tk::detail::host = &host_table();
    tk::detail::current_context = &call;
    call.declaring = &state;
    call.state = &state;
  }
  ~Sdk() override { tk::detail::current_context = nullptr; }

  static tk::Tensor of(const Numbers& values, const tk::Shape& shape) {
    return to(tk::Tensor::from(values, shape), TK_FLOAT32);
  }
  static Numbers read(const tk::Tensor& tensor) {
    const auto values = tensor.values<double>();
    return {values.begin(), values.end()};
  }
  template <class Body>
  static std::string error_of(const Body& body) {
    EXPECT_NE(tk::detail::guarded(tk::context(), body), TK_OK);
    return Call::of(tk::context()).error;
  }
  Numbers stored(const std::string& name) const { return numbers(state.tensors().at(name)); }

  ModelState state;
  Call call{session, {.training = true}};
};

TEST_F(Sdk, PromisedSchemasAreThoseOfThisLibTorch) {
  int checked = 0;
  for (const std::string& line :
       split(read_text(TOOLKIT_SOURCE_FOLDER "/core/abi/operations.txt"), '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    Strings name = split(line.substr(0, line.find('(')), '.');
    name.resize(2);
    const auto operation =
        c10::Dispatcher::singleton().findSchemaOrThrow(name[0].c_str(), name[1].c_str());
    EXPECT_EQ(c10::toString(operation.schema()), line);
    EXPECT_FALSE(operation.schema().is_mutable()) << line;
    ++checked;
  }
  EXPECT_GT(checked, 30);
}

TEST_F(Sdk, ElementWiseOperationsFollowTheirFormulas) {
  const tk::Tensor x = of({-1, 4, 9}, {3});
  EXPECT_THAT(read((2 * x + 1 - x) / 2), Near({0, 2.5, 5}));
  EXPECT_THAT(read(1 - (-x)), Near({0, 5, 10}));
  EXPECT_THAT(read(sqrt(abs(x))), Near({1, 2, 3}));
  EXPECT_THAT(read(tk::log(exp(x))), Near({-1, 4, 9}));
  EXPECT_THAT(read(pow(x, 2)), Near({1, 16, 81}));
  EXPECT_THAT(read(relu6(x)), Near({0, 4, 6}));
  EXPECT_THAT(read(clamp(x, 0, 5)), Near({0, 4, 5}));
  EXPECT_THAT(read(where(x < 5, x, -x)), Near({-1, 4, -9}));
  EXPECT_THAT(read(softmax(tk::log(abs(x)), 0)), Near({1 / 14.0, 4 / 14.0, 9 / 14.0}));
  EXPECT_EQ((x * 0.5).dtype(), TK_FLOAT32);
}

TEST_F(Sdk, MappingGivesRowMajorOrderWhateverTheStrides) {
  const tk::Tensor x = of({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_THAT(read(permute(x, {1, 0})), Near({1, 4, 2, 5, 3, 6}));
  EXPECT_THAT(read(mean(x, {0})), Near({2.5, 3.5, 4.5}));
  EXPECT_EQ(unsqueeze(x, -1).shape(), (tk::Shape{2, 3, 1}));
  EXPECT_EQ(tk::sum(x).rank(), 0);
}

TEST_F(Sdk, UnpromisedOperationsWorkWithDefaultsListsAndSeveralResults) {
  const tk::Tensor x = of({3, 9, 5}, {3});
  const auto top = Operation("aten::topk").results(2, x, 2);
  EXPECT_THAT(read(top.at(0)), Near({9, 5}));
  EXPECT_THAT(read(top.at(1)), Near({1, 2}));
  EXPECT_EQ(Operation("aten::unbind.int").results(8, x).size(), 3);
  EXPECT_THAT(read(Operation("aten::size.int")(x, 0)), Near({3}));
  EXPECT_THAT(read(Operation("aten::div.Tensor_mode")(x, 2, "floor")), Near({1, 4, 2}));
  EXPECT_THAT(read(Operation("aten::clamp")(x, std::nullopt, 4)), Near({3, 4, 4}));
  EXPECT_EQ(Operation("aten::ones")(tk::Shape{2}, tk::DType{TK_INT16}).dtype(), TK_INT16);
  const tk::Tensor doubled =
      Operation("aten::upsample_nearest1d.vec")(reshape(x, {1, 1, 3}), tk::Default{}, Numbers{2});
  EXPECT_THAT(read(doubled), Near({3, 3, 9, 9, 5, 5}));
}

TEST_F(Sdk, MisuseIsAnErrorThatNamesTheOperationAndTheArgument) {
  const tk::Tensor x = of({1, 2}, {2});
  EXPECT_THAT(error_of([] { Operation("aten::rellu"); }), HasSubstr("no operation 'aten::rellu'"));
  EXPECT_THAT(error_of([&] { Operation("aten::softmax.int")(x, 0.5); }),
              HasSubstr("aten::softmax.int: argument 'dim' must be int, but a float was given"));
  EXPECT_THAT(error_of([&] { Operation("aten::softmax.int")(x); }),
              HasSubstr("'dim' must be int, but nothing"));
  EXPECT_THAT(error_of([&] { Operation("aten::relu")(x, 1); }), HasSubstr("takes 1 arguments"));
  EXPECT_THAT(error_of([&] { relu(tk::Tensor()); }), HasSubstr("'self' must be Tensor, but none"));
  EXPECT_THAT(error_of([&] { Operation("aten::topk")(x, 1); }), HasSubstr("2 results"));
  EXPECT_THAT(error_of([&] { reshape(x, {3}); }),
              AllOf(HasSubstr("aten::reshape: shape"), Not(HasSubstr("frame #"))));
  EXPECT_THAT(error_of([&] { x.size(1); }), HasSubstr("has no dimension 1"));
}

TEST_F(Sdk, RandomOperationsDependOnlyOnTheContextsKey) {
  const auto draw = [&](int64_t key) {
    call.key = RandomKey(key);
    call.draws = 0;
    const tk::Tensor ones = of(Numbers(64, 1), {64});
    return std::pair(read(Operation("aten::dropout")(ones, 0.5, true)),
                     read(Operation("aten::bernoulli")(ones * 0.5)));
  };
  const auto first = draw(1);
  const auto other = draw(2);
  EXPECT_EQ(draw(1), first);
  EXPECT_NE(other.first, first.first);
  EXPECT_NE(other.second, first.second);
}

TEST_F(Sdk, HandlesAreCountedAndMayBeReleasedOnAnyThread) {
  const at::Tensor original = tensor({1}, {1});
  tk::Tensor shared = tk::Tensor::share(borrow_handle(original));
  {
    tk::Record record;
    record.set("x", shared);
    const tk::Record copy = record;
    EXPECT_THAT(read(copy["x"] + shared), Near({2}));
    EXPECT_EQ(original.use_count(), 4);
  }
  std::thread([moved = std::move(shared)] {}).join();
  EXPECT_EQ(original.use_count(), 1);
}

TEST_F(Sdk, RecordsKeepTheirOrderAndCopiesAreIndependent) {
  tk::Record record;
  for (const char* name : {"b", "a", "c"}) record.set(name, of({1}, {1}));
  record.set("b", of({2}, {1}));
  record.set_text("name", "first");
  tk::Record copy = record;
  copy.erase("a");
  copy.set_text("name", "second");
  EXPECT_EQ(record.fields().at(0).name, "b");
  EXPECT_THAT(read(record["b"]), Near({2}));
  EXPECT_TRUE(record.has("a"));
  EXPECT_EQ(record.text("name"), "first");
  EXPECT_THAT(error_of([&] { copy["a"]; }),
              HasSubstr("needs a field 'a', but the record has only [b, c]"));
  EXPECT_THAT(error_of([&] { copy.set("boxes", record["a"], TK_ROLE_BOXES); }),
              HasSubstr("[objects, 4]"));
}

TEST_F(Sdk, NodesAreWrittenAndReadWithTheirKindsChecked) {
  Json tree;
  const tk::NodeWriter writer(to_node(tree));
  writer["inner"].set("sizes", std::vector{1, 2});
  writer.set("none", std::vector<int>());
  writer.set("name", "x");
  EXPECT_EQ(tree, yaml("{inner: {sizes: [1, 2]}, none: [], name: x}"));
  const tk::Node node(to_node(tree), "tree");
  EXPECT_THAT(node["inner"]["sizes"].list<double>(), Near({1, 2}));
  EXPECT_STREQ(tk::host().node->key_at(to_node(tree), 2), "name");
  EXPECT_FALSE(node["absent"]["deeper"]);
  EXPECT_THAT(error_of([&] { node["name"].as<int>(); }),
              HasSubstr("tree.name must be a whole number"));
}

TEST_F(Sdk, BatchNormUpdatesItsStatisticsAndCounterOnlyInTraining) {
  const tk::nn::BatchNorm norm(tk::Scope() / "bn", 1);
  state.initialize(0);
  EXPECT_THAT(read(norm(of({1, 3}, {2, 1}))), Near({-1, 1}));
  call.mode = TK_MODE_EVAL;
  norm(of({7, 9}, {2, 1}));
  EXPECT_THAT(stored("bn.running_mean"), Near({0.2}));
  EXPECT_THAT(stored("bn.running_var"), Near({0.9 + 0.1 * 2}));
  EXPECT_THAT(stored("bn.num_batches_tracked"), Near({1}));
}

TEST_F(Sdk, BatchNormOfOneValueUsesItsRunningStatistics) {
  const tk::nn::BatchNorm norm(tk::Scope() / "bn", 2, {.eps = 3});
  state.initialize(0);
  EXPECT_THAT(read(norm(of({4, -6}, {1, 2, 1, 1}))), Near({2, -3}));
  EXPECT_THAT(stored("bn.running_mean"), Near({0, 0}));
}

TEST_F(Sdk, AFrozenScopeIsNotInTrainingMode) {
  const tk::Scope root;
  const tk::nn::BatchNorm frozen(root / "a" / "bn", 1);
  const tk::nn::BatchNorm live(root / "ab" / "bn", 1);
  state.freeze({"a"});
  EXPECT_FALSE((root / "a" / "bn").training());
  EXPECT_FALSE((root / "a" / "dropout").training());
  EXPECT_TRUE((root / "ab" / "bn").training());
  EXPECT_TRUE((root / "dropout").training());
  EXPECT_THAT(refusal([&] { state.freeze({"b*"}); }), HasSubstr("'b*' matches none"));
}

TEST_F(Sdk, ConvolutionKeepsTheSizeByDefaultInTwoAndThreeDimensions) {
  const tk::Init ones = tk::Init::constant(1);
  const tk::nn::Conv row(tk::Scope() / "row", 1, 1,
                         {.kernel = {1, 3}, .dilation = 2, .weight_init = ones});
  const tk::nn::Conv cube(tk::Scope() / "cube", 1, 1,
                          {.kernel = 3, .axes = 3, .weight_init = ones});
  state.initialize(0);
  EXPECT_THAT(read(row(of({1, 2, 4, 8}, {1, 1, 1, 4}))), Near({5, 10, 5, 10}));
  EXPECT_THAT(read(cube(of(Numbers(8, 1), {1, 1, 2, 2, 2}))), Near(Numbers(8, 8)));
}

TEST_F(Sdk, SamePaddingPutsTheOddCellLast) {
  const tk::nn::Conv conv(tk::Scope() / "conv", 1, 1,
                          {.kernel = 3,
                           .stride = 2,
                           .axes = 1,
                           .weight_init = tk::Init::constant(1),
                           .same_padding = true});
  state.initialize(0);
  EXPECT_THAT(read(conv(of({1, 2, 4, 8}, {1, 1, 4}))), Near({7, 12}));
  EXPECT_THAT(read(conv(of({1, 2, 4}, {1, 1, 3}))), Near({3, 6}));
}

TEST_F(Sdk, SequentialLayerNormAndEmbeddingFollowTheirFormulas) {
  const tk::nn::Sequential layers{
      tk::nn::Embedding(tk::Scope() / "table", 2, 2, tk::Init::pattern({1, 3, 8, 2})),
      tk::nn::LayerNorm(tk::Scope() / "norm", 2), tk::gelu};
  state.initialize(0);
  EXPECT_THAT(read(layers(tk::Tensor::from<int64_t>({1, 0}))),
              Near({0.84134, -0.15866, -0.15866, 0.84134}, 1e-4));
}

TEST_F(Sdk, AttentionMixesEachHeadsValuesByItsOwnScores) {
  const tk::nn::MultiheadAttention attention(tk::Scope() / "attention", 4, 2);
  state.initialize(0);
  const at::NoGradGuard no_grad;
  const at::Tensor identity = tensor({1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}, {4, 4});
  state.tensors().at("attention.in_proj_weight").copy_(identity.repeat({3, 1}));
  state.tensors().at("attention.out_proj.weight").copy_(identity);
  const tk::Tensor x = of({1, 1, 0, 0, 0, 0, 2, 0}, {1, 2, 4});
  const auto share = [](double product) { return 1 / (1 + std::exp(-product / std::sqrt(2))); };
  const Numbers expected{share(2), share(2), 1, 0, 0.5, 0.5, 2 * share(4), 0};
  EXPECT_THAT(read(attention(x)), Near(expected));
  EXPECT_THAT(read(attention(x, x, x)), Near(expected));
  EXPECT_THAT(read(attention(x, x, x, of({1, 0, 1, 0}, {2, 2}) > 0)),
              Near({1, 1, 0, 0, 1, 1, 0, 0}));
  EXPECT_THAT(error_of([] { tk::nn::MultiheadAttention(tk::Scope(), 4, 3); }),
              HasSubstr("among 3 heads"));
}

TEST_F(Sdk, InitialValuesDependOnlyOnTheSeedAndTheName) {
  const tk::Scope root;
  root.declare("cut", {100000}, tk::Init::truncated_normal(0.02));
  root.declare("bias", {2, 3}, tk::Init::pattern({1, 2, 3}));
  EXPECT_THAT(error_of([&] { root.declare("cut", {1}, {}); }), HasSubstr("the name is taken"));
  state.initialize(5);
  const at::Tensor cut = state.tensors().at("cut");
  EXPECT_NEAR(cut.abs().max().item<double>(), 0.04, 1e-4);
  EXPECT_NEAR(cut.std().item<double>(), 0.02 * 0.87963,
              1e-4);  // The deviation left within 2 sigma.
  EXPECT_THAT(stored("bias"), Near({1, 2, 3, 1, 2, 3}));

  ModelState other;
  call.declaring = &other;
  root.declare("earlier", {100000}, tk::Init::truncated_normal(0.02));
  root.declare("cut", {100000}, tk::Init::truncated_normal(0.02));
  other.initialize(5);
  EXPECT_TRUE(other.tensors().at("cut").equal(cut));
  EXPECT_FALSE(other.tensors().at("earlier").equal(cut));
  other.initialize(6);
  EXPECT_FALSE(other.tensors().at("cut").equal(cut));
}

}  // namespace
}  // namespace toolkit::test
