// Uses the public names of the 1.0 SDK for plugins, as their authors may. It only has to compile.
#include "toolkit/sdk.hpp"

namespace {

using tk::Record;
using tk::Tensor;

std::vector<Tensor> operations(const Tensor& x) {
  const tk::PoolOptions pool{
      .kernel = 3, .stride = 1, .padding = {1, 1}, .ceil_mode = true, .count_padding = false};
  const tk::Operation other("aten::mean.dim");
  return {x + x - x * x / x,
          1 + x - 1,
          2 * x / 2,
          1 - (-x),
          x > 0,
          x < 0,
          eq(x, x),
          abs(x),
          exp(x),
          log(x),
          sqrt(x),
          relu(x),
          leaky_relu(x),
          leaky_relu(x, 0.1),
          sigmoid(x),
          log_sigmoid(x),
          relu6(x),
          pow(x, 2),
          clamp(x, 0, 1),
          where(x, x, x),
          to(x, TK_INT64),
          detach(x),
          reshape(x, {-1}),
          permute(x, {0}),
          unsqueeze(x, 0),
          slice(x, 0, 0, 1),
          index_select(x, 0, x),
          flip(x, {0}),
          tk::cat({x, x}, 0),
          chunk(x, 2, 0)[0],
          pad(x, {1, 1}),
          sum(x),
          sum(x, {0}),
          mean(x),
          mean(x, {0}),
          cumsum(x, 0),
          softmax(x, 0),
          log_softmax(x, 0),
          argmax(x, 0),
          argmax(x, 0, true),
          max_pool2d(x, pool),
          avg_pool2d(x, {}),
          upsample_bilinear2d(x, {2, 2}, false),
          upsample_nearest2d(x, {2, 2}),
          pixel_shuffle(x, 2),
          pixel_unshuffle(x, 2),
          grid_sample(x, x),
          conv2d(x, x),
          one_hot(x, 2),
          smooth_l1(x, x, 1),
          sign(x),
          floor_divide(x, 2),
          gather(x, 0, x),
          topk(x, 1, 0)[0],
          suppress(x, x, {.score_threshold = 0, .iou_threshold = 0.5, .most_per_class = 1}),
          other(x, tk::Shape{0}, true, tk::DType{TK_FLOAT32}),
          other.results(1, tk::Default(), std::nullopt, 1, 0.5, "text", std::vector{0.5},
                        std::vector{x})[0]};
}

struct Own {
  static constexpr const char* kName = "own";
  static void forward(const Record& inputs, Record& outputs) { outputs = inputs; }
  static void backward(const Record& /*inputs*/, const Record& gradients, Record& results) {
    results = gradients;
  }
};

void use_tensors_and_records(Record& record) {
  const tk::Values<float> made = Tensor::create<float>({2});
  const Tensor& x = made.tensor();
  record.set("a", Tensor::from<int64_t>({x.rank(), x.size(-1), x.numel(), x.shape()[0]}));
  record.set("b", Tensor::from<double>({x.values<double>()[0]}, {1}), TK_ROLE_PLAIN,
             TK_BATCH_STACK);
  record.set(tk::Field{.name = "c",
                       .tensor = Tensor::share(x.handle()),
                       .role = TK_ROLE_MASK,
                       .batching = TK_BATCH_PAD});
  if (record.has("a") && record.find("b") && record["c"].dtype() == tk::dtype_of<float>())
    record.erase("a");
  record.set_text("key", record.text("key") + record.fields().at(0).name);
  record.read("a.png");
  record.read("a.png", "bytes");
  record = tk::apply_own<Own>(Record::borrow(record.handle()));
  if (!Tensor::adopt(nullptr)) throw tk::BadInput("a", 1);
}

void use_the_context() {
  tk::Random random;
  std::vector draws{random.uniform(), random.uniform(1, 2), random.normal(0, 1)};
  random.shuffle(draws);
  tk::BasicRandom<tk::ContextBits> other;
  tk::log(TK_INFO, tk::concat(other.below(2), random.chance(0.5), tk::context()->epoch));
  tk::report_problem(TK_WARNING, "place", "message");
  tk::throw_if_cancelled();
  tk::check(tk::host().context->fail(tk::context(), tk::Error(TK_FAILED, "message").status(), ""));
}

struct Network {
  explicit Network(const tk::Setup& setup) {
    const tk::Node list = setup.options["list"];
    if (list && list.kind() == TK_NODE_LIST && list.size() > 0 && list.at(0).as<bool>())
      setup.describe["a"].append().assign(list.list<double>());
    setup.describe.set(setup.description.key_at(0), setup.path + list.as<std::string>());
    for (const tk::Init& init :
         {tk::Init::uniform(0, 1), tk::Init::normal(1), tk::Init::truncated_normal(1),
          tk::Init::pattern({1}), tk::nn::fan_in_uniform(4)})
      slot = scope.outside_backbone().declare("a", {1}, init, TK_STATE_BUFFER, TK_FLOAT32);
  }
  void forward(const Record& batch, Record& outputs) const {
    const Tensor x = dropout(group(norm(linear(conv(batch["image"])))));
    outputs.set("y", scope.training() ? operations(x)[0] : *slot);
    use_tensors_and_records(outputs);
    use_the_context();
  }
  const std::vector<tk::Stage>& stages() const { return parts; }

  tk::Scope scope = (tk::Scope() / "a" / 0).backbone().child("b", "c");
  tk::Slot slot;
  tk::nn::Conv conv{scope,
                    1,
                    1,
                    {.kernel = {1, 3},
                     .stride = 1,
                     .padding = tk::nn::Sizes(1, 1, 1),
                     .dilation = 1,
                     .groups = 1,
                     .bias = true,
                     .axes = 2,
                     .transposed = false,
                     .weight_init = tk::Init::constant(1),
                     .bias_init = tk::Init::constant(0)}};
  tk::nn::Linear linear{scope, 1, 1};
  tk::nn::BatchNorm norm{
      scope, 1, {.eps = 1e-3, .momentum = 0.1, .count_batches = false, .first_scale = 0}};
  tk::nn::GroupNorm group{scope, 1, 1, 1e-5};
  tk::nn::Dropout dropout{scope, 0.5};
  std::vector<tk::Stage> parts{
      {.name = "a", .scopes = {"a"}, .reads = {"x"}, .writes = {"y"}, .run = Own::forward}};
};

/// Has every method of every other kind.
struct Everything {
  void read(const tk::Source& source, const tk::Sink& emit) const {
    if (source.path.empty() || source.bytes.empty()) emit(Record());
  }
  static bool recognize(const std::string& path) { return path.empty(); }
  void get(const std::string&, int64_t, Record&) const {}
  std::string name(const std::string& split, int64_t) const { return split; }
  void apply(const Record&, const tk::Sink&) const {}
  void apply_graph(const Record&, Record&) const {}
  void restore_graph(const Record&, Record&) const {}
  void encode(Record&) const {}
  void decode(const Record&, const Record&, Record&) const {}
  void refine(Record&) const {}
  std::vector<std::string> advise(const std::vector<Record>&) const { return {}; }
  void sum(const Record&, const Record&, Record&) const {}
  void count(const Record&, Record&) const {}
  void measure(const Record&, const Record&, Record&) const {}
  void tally(const Record&, const Record&, Record&) const {}
  void summarize(const std::vector<Record>&, const tk::NodeWriter&) const {}
  void score_files(const std::string&, const std::string&, const tk::NodeWriter&) const {}
  void score_sample(const Record&, const tk::NodeWriter&) const {}
  void review(const std::vector<Record>&, const tk::NodeWriter&) const {}
  void write(const Record&, const Record&) {}
  void finish() {}
  void convert(const tk::Node&, const tk::NodeWriter&) const {}
  void read_weights(const std::string&, Record&) const {}
};

}  // namespace

TK_MANIFEST("{name: old, version: '1', abi: '1.0'}");
TK_PLUGIN(tk::model<Network>("a"), tk::reader<Everything>("a"), tk::dataset<Everything>("a"),
          tk::transform<Everything>("a"), tk::codec<Everything>("a"), tk::loss<Everything>("a"),
          tk::metric<Everything>("a"), tk::writer<Everything>("a"), tk::importer<Everything>("a"))
