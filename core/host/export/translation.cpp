#include "host/export/translation.hpp"

#include "host/export/conversions.hpp"
#include "host/export/folding.hpp"
#include "host/export/half.hpp"

namespace toolkit::onnx {
namespace {

bool are_same_calls(const Step& a, const Step& b) {
  return a.operation == b.operation && a.results == b.results &&
         std::ranges::equal(a.operands, b.operands, {}, &Operand::values, &Operand::values);
}

void require_same_calls(const Recording& a, const Recording& b) {
  const auto are_same_kind = [](const Value& x, const Value& y) {
    return x.dtype == y.dtype && x.sizes.size() == y.sizes.size();
  };
  if (!std::ranges::equal(a.steps, b.steps, are_same_calls) ||
      !std::ranges::equal(a.values, b.values, are_same_kind) ||
      !std::ranges::equal(a.outputs, b.outputs, {}, &Port::value, &Port::value)) {
    throw SizeDependent("the operations that it calls change with the input's shape");
  }
}

/// The steps that lead to an output, in order.
std::vector<size_t> needed_steps(const Recording& recording) {
  std::set<int> needed;
  for (const Port& output : recording.outputs) needed.insert(output.value);
  std::vector<size_t> steps;
  for (size_t index = recording.steps.size(); index-- > 0;) {
    const Step& step = recording.steps[index];
    if (std::ranges::none_of(step.results, [&](int value) { return needed.contains(value); }))
      continue;
    steps.push_back(index);
    for (const Operand& operand : step.operands)
      needed.insert(operand.values.begin(), operand.values.end());
  }
  std::ranges::reverse(steps);
  return steps;
}

void require_conversions(const Recording& recording, const std::vector<size_t>& steps) {
  std::set<std::string> missing;
  for (const size_t index : steps) {
    const std::string name = c10::toString(recording.steps[index].operation.operator_name());
    if (!conversions().contains(name)) missing.insert(name);
  }
  if (!missing.empty())
    throw InputError("there is no ONNX form of {}", join({missing.begin(), missing.end()}));
}

void convert_step(Translation& translation, size_t index, const Arithmetic& arithmetic) {
  const Recording& first = translation.recordings().front();
  const Step& step = first.steps[index];
  const std::string name = c10::toString(step.operation.operator_name());
  Site site(translation, index, arithmetic.half && computes_in_half(translation, step));
  try {
    const Wires results = conversions().at(name)(site);
    for (size_t i = 0; i < step.results.size(); ++i) {
      const int value = step.results[i];
      translation.define(value,
                         site.graph.cast(results.at(i), site.in_use(first.values[value].dtype)));
    }
  } catch (const SizeDependent& error) {
    throw SizeDependent("in {}, {}", name, error.what());
  }
}

/// Names the free axes of inputs and outputs, so that those of one size share a name.
class AxisNames {
 public:
  /// `name_for(axis)` is asked for a size that has no name yet.
  std::vector<Axis> of(const Shape& shape, const std::function<std::string(size_t)>& name_for) {
    std::vector<Axis> axes;
    for (const Size& size : shape) {
      if (size.is_fixed()) {
        axes.emplace_back(size.seen.front());
      } else {
        axes.emplace_back(names_.try_emplace(size.seen, name_for(axes.size())).first->second);
      }
    }
    return axes;
  }

 private:
  std::map<Ints, std::string> names_;
};

}  // namespace

Shape shape_across(const std::vector<at::IntArrayRef>& shapes) {
  Shape shape(shapes.front().size());
  for (const at::IntArrayRef sizes : shapes) {
    if (sizes.size() != shape.size())
      throw SizeDependent("the length of a list changes with the input's shape");
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis].seen.push_back(sizes[axis]);
  }
  return shape;
}

Translation::Translation(const std::vector<Recording>& recordings, const ModelState& state,
                         Quantizer quantizer, Graph& graph)
    : recordings_(recordings),
      quantizer_(std::move(quantizer)),
      graph_(graph),
      formulas_(graph),
      wires_(recordings.front().values.size()) {
  for (const Slot& slot : state.slots())
    weight_names_[slot.value.unsafeGetTensorImpl()] = slot.name;
}

Shape Translation::shape_of(int value) const {
  std::vector<at::IntArrayRef> shapes;
  shapes.reserve(recordings_.size());
  for (const Recording& recording : recordings_) shapes.emplace_back(recording.values[value].sizes);
  return shape_across(shapes);
}

void Translation::define(int value, const Wire& wire) {
  wires_[value] = quantizer_.held(graph_, value, wire);
  formulas_.add_tensor(wires_[value], shape_of(value));
}

Wire Translation::wire_of(int value, at::ScalarType dtype) {
  if (!wires_[value].name.empty())
    return graph_.cast(quantizer_.read(graph_, value, wires_[value]), dtype);
  std::vector<at::Tensor> constants;
  constants.reserve(recordings_.size());
  for (const Recording& recording : recordings_)
    constants.push_back(recording.values[value].constant);
  return wire_of(constants, dtype);
}

Wire Translation::wire_of(const std::vector<at::Tensor>& constants, at::ScalarType dtype) {
  const at::Tensor& first = constants.front();
  const auto is_first = [&](const at::Tensor& it) { return it.is_same(first) || it.equal(first); };
  if (std::ranges::all_of(constants, is_first)) return stored(first, dtype);

  if (first.dim() == 0 && first.scalar_type() == at::kLong) {
    Size size;
    for (const at::Tensor& number : constants) size.seen.push_back(number.item<int64_t>());
    return graph_.cast(graph_.node("Squeeze", {wire_of(Shape{size}, {})}), dtype);
  }

  // What is only repeated along the free axes, such as a token for each sample, can be expanded.
  std::vector<at::IntArrayRef> shapes;
  shapes.reserve(constants.size());
  for (const at::Tensor& constant : constants) shapes.push_back(constant.sizes());
  const Shape shape = shape_across(shapes);
  at::Tensor seed = first;
  for (int64_t axis = 0; axis < first.dim(); ++axis) {
    if (!shape[axis].is_fixed()) seed = seed.slice(axis, 0, 1);
  }
  const auto repeats = [&](const at::Tensor& it) { return it.equal(seed.expand_as(it)); };
  if (seed.numel() == 0 || !std::ranges::all_of(constants, repeats))
    throw SizeDependent("the numbers of a constant change with the input's shape");
  return graph_.node("Expand", {stored(seed, dtype), wire_of(shape, {})});
}

Wire Translation::wire_of(const Shape& sizes, const Shape& nearby) {
  if (std::ranges::all_of(sizes, &Size::is_fixed)) {
    Ints values;
    for (const Size& size : sizes) values.push_back(size.seen.front());
    return graph_.ints(values);
  }
  Wires parts;
  for (const Size& size : sizes) {
    const std::optional<Wire> part = formulas_.find(size, nearby);
    if (!part) throw SizeDependent("a size follows the input's by no simple formula");
    parts.push_back(*part);
  }
  return parts.size() == 1 ? parts[0] : graph_.node("Concat", parts, {{"axis", 0}});
}

Wire Translation::stored(const at::Tensor& tensor, at::ScalarType dtype) {
  const void* address = tensor.unsafeGetTensorImpl();
  const std::string name = is_weight(tensor) ? weight_names_[address] : "";
  if (tensor.scalar_type() == dtype) return graph_.constant(tensor, name);
  auto& [original, converted] = converted_[{address, dtype}];
  if (!original.defined())
    std::tie(original, converted) = std::pair(tensor, tensor.detach().to(dtype));
  return graph_.constant(converted, name);
}

Graph translate(std::vector<Recording> recordings, const Strings& axis_names,
                const ModelState& state, const Arithmetic& arithmetic) {
  const Recording& first = recordings.front();
  require_conversions(first, needed_steps(first));
  for (const Recording& other : recordings) require_same_calls(first, other);
  if (arithmetic.half) fold_norms(recordings, /*may_copy=*/false);
  Quantizer quantizer;
  if (arithmetic.calibration != nullptr) quantizer = {*arithmetic.calibration, recordings};

  Graph graph;
  Translation translation(recordings, state, std::move(quantizer), graph);
  AxisNames names;
  for (const Port& input : first.inputs) {
    const auto axes = names.of(translation.shape_of(input.value),
                               [&](size_t axis) { return axis_names.at(axis); });
    translation.define(input.value, graph.input(input.name, first.values[input.value].dtype, axes));
  }
  Wires outputs;
  for (const Port& output : first.outputs) {
    const auto axes = names.of(translation.shape_of(output.value), [&](size_t axis) {
      return fmt::format("{}_{}", output.name, axis);
    });
    outputs.push_back(graph.output(output.name, first.values[output.value].dtype, axes));
  }
  for (const size_t index : needed_steps(first)) convert_step(translation, index, arithmetic);
  for (size_t i = 0; i < outputs.size(); ++i)
    graph.connect(translation.wire_of(first.outputs[i].value, outputs[i].dtype), outputs[i]);
  return graph;
}

}  // namespace toolkit::onnx
