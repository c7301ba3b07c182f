#include "host/graph/cpu_kernels.hpp"

#include <ATen/ops/empty_like.h>

#include "host/graph/destination.hpp"
#include "host/kernels/depthwise.hpp"
#include "host/kernels/layout.hpp"
#include "host/kernels/softmax.hpp"
#include "host/ops/fusable.hpp"

namespace toolkit {
namespace {

using kernels::Encoding;

/// The values that the host's own kernels can write into a part of another.
std::set<int> movable_values(const Recording& recording, const std::vector<Work>& works,
                             const std::vector<Encoding>& encodings) {
  std::set<int> values;
  for (const Work& work : works) {
    if (!work.chain) {
      if (max_pooling_of(recording, *work.step) && encodings[work.step->results.front()].is_float())
        values.insert(work.step->results.front());
    } else if (!work.chain->on_rows && work.chain->encoding.is_float()) {
      values.insert(work.chain->output);
    }
  }
  return values;
}

/// For each value; null if that is no chain, or if the value is an output.
std::vector<const Chain*> last_users(const Recording& recording, const std::vector<Work>& works) {
  std::vector<const Chain*> users(recording.values.size());
  for (const Work& work : works) {
    const Chain* const chain = work.chain ? &*work.chain : nullptr;
    for (const Operand& operand : work.step->operands) {
      for (const int value : operand.values) users[value] = chain;
    }
    if (chain != nullptr && chain->addend != kNoValue) users[chain->addend] = chain;
  }
  for (const Port& port : recording.outputs) users[port.value] = nullptr;
  return users;
}

/// Or a new one like it, if a view of it is still needed.
at::Tensor itself_if_unshared(const at::Tensor& tensor) {
  return tensor.use_count() == 1 && tensor.storage().use_count() == 1 ? tensor
                                                                      : at::empty_like(tensor);
}

at::Tensor as_image(const at::Tensor& tensor, bool on_rows) {
  return on_rows ? kernels::rows_as_image(tensor) : tensor;
}

at::Tensor own_softmax(const torch::jit::Stack& arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const bool is_plain = arguments[1].isInt() && arguments[2].isNone() &&
                        (arguments[1].toInt() == -1 || arguments[1].toInt() == input.dim() - 1);
  return is_plain ? kernels::softmax_of_rows(input) : at::Tensor();
}

/// From the input and the addend, which may be undefined, to the output; all as images.
using Layer = std::function<void(const at::Tensor&, const at::Tensor&, const at::Tensor&)>;

Layer norm_layer(const Chain& chain, const Encoding& from, const Encoding& encoding) {
  return [chain, from, encoding](const at::Tensor& input, const at::Tensor& addend,
                                 const at::Tensor& output) {
    if (chain.layer_norm) return chain.layer_norm->apply(input, {output, encoding});
    auto norm = chain.norm ? kernels::begin_batch_norm(input, *chain.norm, from) : std::nullopt;
    if (!norm) throw Failure("a batch norm's input is not the one that was recorded");
    norm->addend = addend;
    kernels::finish_batch_norm(*norm, from, chain.activation, {output, encoding});
  };
}

class ActionList {
 public:
  ActionList(Recording& recording, const std::vector<Work>& works, kernels::Arithmetic arithmetic)
      : recording_(recording),
        arithmetic_(arithmetic),
        last_users_(last_users(recording, works)),
        encodings_(encodings_for(recording, works, arithmetic)),
        destinations_(recording, encodings_, movable_values(recording, works, encodings_)) {}

  std::vector<Action> take() { return std::move(actions_); }

  void add(const Step& step) {
    Action action = action_for(step);
    const std::string& name = step.operation.operator_name().name;
    if (const std::vector<Copy>* copies = destinations_.copies_for(step)) {
      concatenate(action, *copies);
    } else if (const auto stencil = max_pooling_of(recording_, step)) {
      pool(action, *stencil);
    } else if (name == "aten::gelu") {
      prefer(action, step, own_gelu);
    } else if (name == "aten::softmax") {
      prefer(action, step, own_softmax);
    } else if (name == "aten::scaled_dot_product_attention") {
      prefer(action, step, [arithmetic = arithmetic_](const torch::jit::Stack& arguments) {
        return own_attention(arguments, arithmetic);
      });
    }
    actions_.push_back(std::move(action));
  }

  void add(const Chain& chain, const std::shared_ptr<const FoldedConvolution>& folded) {
    const int input = folded ? input_of_convolution(chain) : chain.input;
    const Layer layer = folded ? convolution_layer(chain, folded)
                               : norm_layer(chain, encodings_[input], encodings_[chain.output]);
    Action action{.run = {}, .reads = {input}, .writes = {chain.output}};
    if (chain.addend != kNoValue) action.reads.push_back(chain.addend);
    const Destination destination = destinations_.of(chain.output, !chain.on_rows);
    const bool overwrites = !destination.channels && may_overwrite_addend(chain);
    action.run = [=, addend = chain.addend, output = chain.output,
                  on_rows = chain.on_rows](Values& values) {
      values[output] = overwrites ? itself_if_unshared(values[addend]) : destination.in(values);
      layer(as_image(values[input], on_rows),
            addend == kNoValue ? at::Tensor() : as_image(values[addend], on_rows),
            as_image(values[output], on_rows));
    };
    if (overwrites) {
      action.bases = {chain.addend};
    } else {
      destination.fill_by(action);
    }
    if (!destination.channels) wholes_.emplace(chain.output, chain.on_rows);
    actions_.push_back(std::move(action));
  }

  /// Before the step's own action.
  void add_observer(const Step& step, Calibration& calibration) {
    const int input = step.operands[0].values[0];
    const auto observe = [&calibration, step, input](Values& values) {
      calibration.observe(step, values[input]);
    };
    actions_.push_back({.run = observe, .reads = {input}, .writes = {}});
  }

 private:
  /// A sum that takes its addend's place saves the memory traffic of a third tensor.
  bool may_overwrite_addend(const Chain& chain) const {
    return chain.convolution && chain.encoding.is_float() && chain.addend != chain.input &&
           wholes_.contains({chain.addend, chain.on_rows}) && last_users_[chain.addend] == &chain;
  }

  int input_of_convolution(const Chain& chain) {
    // Only a batch that comes from outside is likely to have its channels first.
    const bool is_given =
        !chain.on_rows && std::ranges::count(recording_.inputs, chain.input, &Port::value) > 0;
    if (!is_given && encodings_[chain.input] == chain.encoding) return chain.input;
    return copy_of(chain.input, chain.encoding, chain.on_rows);
  }

  Layer convolution_layer(const Chain& chain,
                          const std::shared_ptr<const FoldedConvolution>& folded) {
    const kernels::Geometry geometry = geometry_of(recording_, chain);
    if (chain.encoding.is_float()) {
      folded->prepare(geometry);
      return [folded, geometry, activation = chain.activation](
                 const at::Tensor& input, const at::Tensor& addend, const at::Tensor& output) {
        folded->apply(geometry, input, addend, activation, output);
      };
    }
    const auto narrow = std::make_shared<const kernels::NarrowConvolution>(
        folded->narrow(),
        kernels::NarrowConvolution::Use{
            geometry,
            chain.addend == kNoValue ? std::nullopt : std::optional(encodings_[chain.addend]),
            chain.activation, encodings_[chain.output]});
    // Other shapes find the rounded weights for as long as `folded` lives.
    return [narrow, folded](const at::Tensor& input, const at::Tensor& addend,
                            const at::Tensor& output) { narrow->apply(input, addend, output); };
  }

  /// Each copy is made once.
  int copy_of(int value, const Encoding& encoding, bool on_rows) {
    for (const int copy : copies_[{value, on_rows}]) {
      if (encodings_[copy] == encoding) return copy;
    }
    const auto copy = static_cast<int>(recording_.values.size());
    recording_.values.push_back({recording_.values[value].sizes, encoding.type()});
    encodings_.push_back(encoding);
    copies_[{value, on_rows}].push_back(copy);
    const auto convert = [=, from = encodings_[value]](Values& values) {
      kernels::convert({as_image(values[value], on_rows), from},
                       {as_image(values[copy], on_rows), encoding});
    };
    actions_.push_back({convert, {value}, {copy}, {{copy, encoding.type(), !on_rows}}});
    return copy;
  }

  void concatenate(Action& action, const std::vector<Copy>& copies) const {
    const int whole = action.writes.front();
    action.run = [copies, encoding = encodings_[whole]](Values& values) {
      for (const auto& [part, from, destination] : copies)
        kernels::convert({values[part], from}, {destination.in(values), encoding});
    };
    action.fills = {{whole, encodings_[whole].type(), true}};
  }

  void pool(Action& action, const kernels::Stencil& stencil) const {
    const int to = action.writes.front();
    const Destination destination = destinations_.of(to, true);
    action.run = [=, from = action.reads.front(), encoding = encodings_[to]](Values& values) {
      values[to] = destination.in(values);
      kernels::max_pool(values[from], stencil, {values[to], encoding});
    };
    destination.fill_by(action);
  }

  /// `kernel` gives an undefined tensor for arguments that it does not serve.
  template <class Kernel>
  static void prefer(Action& action, const Step& step, Kernel kernel) {
    action.run = [step, kernel, otherwise = action.run](Values& values) {
      at::Tensor& result = values[step.results.front()];
      result = kernel(arguments_for(step, values));
      if (!result.defined()) otherwise(values);
    };
  }

  Recording& recording_;
  kernels::Arithmetic arithmetic_;
  std::vector<const Chain*> last_users_;
  std::vector<Encoding> encodings_;
  Destinations destinations_;
  std::map<std::pair<int, bool>, std::vector<int>> copies_;
  std::set<std::pair<int, bool>> wholes_;  ///< What chains wrote without gaps, and if as rows.
  std::vector<Action> actions_;
};

}  // namespace

std::vector<Action> CpuKernels::actions_for(Recording& recording) {
  if (const auto& calibration = options_.precision.calibration) calibration->require_fit(recording);
  std::vector<Work> works = fused(recording);
  for (auto& [step, chain] : works) {
    if (chain) chain->encoding = options_.precision.input_for(recording, *step, *chain);
  }
  ActionList list(recording, works, options_.precision.arithmetic);
  // No plan runs yet, so none can be reading weights that move.
  const bool may_move = std::exchange(is_first_, false);
  for (const auto& [step, chain] : works) {
    if (options_.calibrating != nullptr && Calibration::watches(recording, *step))
      list.add_observer(*step, *options_.calibrating);
    if (!chain) {
      list.add(*step);
      continue;
    }
    list.add(*chain, convolutions_.for_chain(*chain));
    if (!chain->convolution || chain->convolution->groups > 1) continue;
    if (may_move) aside_.move(chain->convolution->weight);
    aside_.page_out(chain->convolution->weight);
  }
  return list.take();
}

}  // namespace toolkit
