// The U-Net of "LAMP: Large Deep Nets with Automated Model Parallelism for Image Segmentation"
// (Zhu et al., MICCAI 2020), as a flat list of layers.
#include <cmath>

#include "common/volumes/grid.hpp"
#include "toolkit/sdk.hpp"

namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::Layer;

constexpr int64_t kWidest = 1024;

/// Makes the layers, for a number of axes and a kind of normalisation.
struct Layers {
  size_t axes;
  std::string norm_kind;
  int64_t groups;

  /// He's, by the weight's second dimension.
  tk::Init init(int64_t channels, int64_t kernel) const {
    return tk::Init::normal(
        std::sqrt(2 / (static_cast<double>(channels) * std::pow(kernel, axes))));
  }

  Layer conv(const Scope& scope, int64_t in, int64_t out, int64_t kernel) const {
    return tk::nn::Conv(
        scope, in, out,
        {.kernel = kernel, .bias = true, .axes = axes, .weight_init = init(in, kernel)});
  }

  Layer conv_before_norm(const Scope& scope, int64_t in, int64_t out, int64_t stride) const {
    return tk::nn::Conv(scope, in, out,
                        {.kernel = 3, .stride = stride, .axes = axes, .weight_init = init(in, 3)});
  }

  Layer norm(const Scope& scope, int64_t channels) const {
    if (norm_kind == "batch") return tk::nn::BatchNorm(scope, channels);
    if (norm_kind == "group" && channels % groups != 0)
      throw tk::BadInput("groups must divide every width, and ", groups, " does not divide ",
                         channels);
    return tk::nn::GroupNorm(scope, norm_kind == "group" ? groups : channels, channels);
  }

  /// Nothing follows the second convolution.
  Layer double_conv(const Scope& scope, int64_t in, int64_t out, int64_t stride) const {
    const Scope s = scope / "conv";
    return tk::nn::Sequential{
        conv_before_norm(s / 0 / "conv", in, out, stride), norm(s / 0 / "norm", out),
        [](const Tensor& x) { return leaky_relu(x); }, conv(s / 1 / "conv", out, out, 3)};
  }

  Layer up(const Scope& scope, int64_t in, int64_t out) const {
    return tk::nn::Conv(scope / "upsample", in, out,
                        {.kernel = 2,
                         .stride = 2,
                         .bias = true,
                         .axes = axes,
                         .transposed = true,
                         .weight_init = init(out, 2)});
  }
};

class UNetPipe {
 public:
  explicit UNetPipe(const tk::Setup& setup)
      : layers_{static_cast<size_t>(common::axes_of(setup.description)),
                setup.options["norm"].as<std::string>(), setup.options["groups"].as<int64_t>()} {
    const auto depth = setup.options["depth"].as<int64_t>();
    const auto channels = setup.description["channels"].as<int64_t>();
    const auto classes = static_cast<int64_t>(setup.description["classes"].size()) + 1;
    std::vector<int64_t> f{setup.options["n_feat"].as<int64_t>()};
    while (std::ssize(f) <= depth) f.push_back(std::min(2 * f.back(), kWidest));
    const int64_t last = std::min<int64_t>(f[0] / 2, 32);
    setup.describe.set("size_multiple", int64_t{2} << depth);

    add_stem(channels, f[0], int64_t{2} << depth);  // [B, f0, S/2]
    add("encoder_0_Conv_norm", &Layers::norm, f[0]);
    add_activation("encoder_0_Conv_act");
    for (int64_t n = 1; n <= depth; ++n) {
      add_keep(tk::concat("encoder_", n - 1, "_skip"), n - 1);
      add(tk::concat("encoder_", n, "_Down"), &Layers::double_conv, f[n - 1], f[n],
          2);  // [B, fn, S/2^(n+1)]
    }
    for (int64_t i = depth; i > 0; --i) {
      const std::string decoder = tk::concat("decoder_", depth - i);
      add(decoder + "_Up", &Layers::up, f[i], f[i - 1]);  // [B, f(i-1), S/2^i]
      add_join(decoder + "_skip", i - 1);                 // [B, 2 f(i-1), S/2^i]
      add(decoder + "_Conv1x1x1", &Layers::conv, 2 * f[i - 1], f[i], 1);
      add(decoder + "_Conv", &Layers::double_conv, f[i], f[i - 1], 1);
    }
    const std::string head = tk::concat("decoder_", depth);
    add(head + "_Up", &Layers::up, f[0], last);  // [B, last, S]
    add_activation(head + "_RELU");
    add_layer({head + "_out", {head + "_out"}, {"x"}, {"logits"}, {}},
              layers_.conv(Scope() / (head + "_out"), last, classes, 3));  // [B, classes, S]
  }

  const std::vector<tk::Stage>& stages() const { return stages_; }

 private:
  /// A stage that makes its one output of its one input.
  void add_layer(tk::Stage stage, const Layer& layer) {
    stage.run = [layer, from = stage.reads[0], to = stage.writes[0]](const tk::Record& inputs,
                                                                     tk::Record& outputs) {
      outputs.set(to, layer(inputs[from]), TK_ROLE_HEATMAP);
    };
    stages_.push_back(std::move(stage));
  }

  template <class Make, class... Sizes>
  void add(const std::string& name, Make make, Sizes... sizes) {
    add_layer({name, {name}, {"x"}, {"x"}, {}}, (layers_.*make)(Scope() / name, sizes...));
  }

  void add_stem(int64_t channels, int64_t width, int64_t multiple) {
    const std::string name = "encoder_0_Conv_conv";
    const Layer conv = layers_.conv_before_norm(Scope() / name, channels, width, 2);
    add_layer({name, {name}, {"image"}, {"x"}, {}}, [=, axes = layers_.axes](const Tensor& image) {
      if (image.rank() != static_cast<int64_t>(axes) + 2)
        throw tk::BadInput("it is ", axes, "D, but its input is ", image.rank() - 2, "D");
      for (int64_t axis = 2; axis < image.rank(); ++axis) {
        if (image.size(axis) % multiple == 0) continue;
        throw tk::BadInput("sizes must be multiples of ", multiple, ", and ", image.size(axis),
                           " is not; pad the input to ",
                           common::round_up(image.size(axis), multiple));
      }
      return conv(image);
    });
  }

  void add_activation(const std::string& name) {
    add_layer({name, {}, {"x"}, {"x"}, {}}, [](const Tensor& x) { return leaky_relu(x); });
  }

  void add_keep(const std::string& name, int64_t skip) {
    add_layer({name, {}, {"x"}, {tk::concat("skip_", skip)}, {}}, std::identity());
  }

  void add_join(const std::string& name, int64_t skip) {
    const std::string kept = tk::concat("skip_", skip);
    stages_.push_back(
        {name, {}, {"x", kept}, {"x"}, [kept](const tk::Record& inputs, tk::Record& outputs) {
           outputs.set("x", tk::cat({inputs["x"], inputs[kept]}, 1), TK_ROLE_HEATMAP);
         }});
  }

  Layers layers_;
  std::vector<tk::Stage> stages_;
};

}  // namespace

TK_PLUGIN(tk::model<UNetPipe>("unet_pipe"))
