#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/dropout.h>

#include "toolkit/libtorch.hpp"

namespace {

namespace nn = torch::nn;

/// An ordinary module, which knows nothing of the toolkit.
struct NetImpl : nn::Module {
  nn::Conv2d stem;
  nn::BatchNorm2d norm;
  nn::Dropout dropout;
  nn::Conv2d head;
  torch::Tensor gain;

  NetImpl(int64_t channels, int64_t width)
      : stem(register_module("stem", nn::Conv2d(nn::Conv2dOptions(channels, width, 3).padding(1)))),
        norm(register_module("norm", nn::BatchNorm2d(width))),
        dropout(register_module("dropout", nn::Dropout(0.1))),
        head(register_module("head", nn::Conv2d(nn::Conv2dOptions(width, 1, 3).padding(1)))),
        gain(register_parameter("gain", torch::ones({width}).view({width, 1, 1}))) {}

  torch::Tensor forward(const torch::Tensor& images) {
    return head(dropout(norm(stem(images)).relu() * gain));
  }
};
TORCH_MODULE(Net);

Net make_net(const tk::Setup& setup) {
  return Net(setup.description["channels"].as<int64_t>(), setup.options["width"].as<int64_t>());
}

}  // namespace

TK_PLUGIN(tk::torch_model<make_net>("torch_module"))
