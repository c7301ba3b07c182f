#include "host/export/site.hpp"

#include <ATen/ScalarOps.h>
#include <ATen/ops/result_type.h>

#include "host/export/translation.hpp"
#include "host/graph/shapes.hpp"

namespace toolkit::onnx {
namespace {

std::optional<int> index_of(const Step& step, const char* name) {
  return *name == '\0' ? 0 : step.operation.schema().argumentIndexWithName(name);
}

at::Tensor as_tensor(const c10::IValue& constant) {
  return constant.isTensor() ? constant.toTensor()
                             : at::native::wrapped_scalar_tensor(constant.toScalar());
}

}  // namespace

Site::Site(Translation& translation, size_t step, bool half)
    : graph(translation.graph()), translation_(translation), step_(step), half_(half) {}

const Step& Site::first() const { return translation_.recordings().front().steps[step_]; }

bool Site::has(const char* name) const {
  const std::optional<int> index = index_of(first(), name);
  if (!index) return false;
  const Operand& operand = first().operands[*index];
  return !operand.values.empty() || !operand.constant.isNone();
}

Wire Site::tensor(const char* name, at::ScalarType dtype) {
  if (!has(name)) return {};
  const std::vector<const Operand*> all = operands(name);
  if (!all[0]->values.empty()) return translation_.wire_of(all[0]->values[0], dtype);
  std::vector<at::Tensor> constants;
  constants.reserve(all.size());
  for (const Operand* operand : all) constants.push_back(as_tensor(operand->constant));
  return translation_.wire_of(constants, dtype);
}

Wires Site::tensors(const char* name, at::ScalarType dtype) {
  const Operand& list = *operands(name)[0];
  Wires wires;
  for (const int value : list.values) wires.push_back(translation_.wire_of(value, dtype));
  return wires;
}

Wires Site::quantized_operands() {
  Quantizer& quantizer = translation_.quantizer();
  return quantizer.quantizes(first()) ? quantizer.operands(graph, first(), tensor()) : Wires();
}

at::ScalarType Site::dtype(const char* name) const { return in_use(stand_in(name).scalar_type()); }

Shape Site::shape(const char* name) const {
  const std::vector<const Operand*> all = operands(name);
  if (!all[0]->values.empty()) return translation_.shape_of(all[0]->values[0]);
  if (!all[0]->constant.isTensor()) return {};
  std::vector<at::IntArrayRef> shapes;
  shapes.reserve(all.size());
  for (const Operand* operand : all) shapes.push_back(operand->constant.toTensor().sizes());
  return shape_across(shapes);
}

at::ScalarType Site::common_dtype(const char* a, const char* b) const {
  return at::result_type(stand_in(a), stand_in(b));
}

int64_t Site::integer(const char* name) const { return fixed(name).toInt(); }
double Site::real(const char* name) const { return fixed(name).toScalar().toDouble(); }
bool Site::flag(const char* name) const { return fixed(name).toBool(); }
std::string Site::text(const char* name) const { return fixed(name).toStringRef(); }
Ints Site::integers(const char* name) const { return fixed(name).toIntVector(); }

Ints Site::integers(const char* name, int64_t count) const {
  Ints given = integers(name);
  if (given.size() == 1) given.resize(count, given[0]);
  return given;
}

int64_t Site::axis(const char* name) const {
  return integer(name) < 0 ? integer(name) + rank() : integer(name);
}

Size Site::size(const char* name, int64_t fallback) const {
  Size size;
  for (const Operand* operand : operands(name))
    size.seen.push_back(operand->constant.isNone() ? fallback : operand->constant.toInt());
  return size;
}

Shape Site::sizes(const char* name) const {
  std::vector<Ints> lists;
  for (const Operand* operand : operands(name)) lists.push_back(operand->constant.toIntVector());
  return shape_across({lists.begin(), lists.end()});
}

Wire Site::list(const Shape& sizes) { return translation_.wire_of(sizes, shape()); }

size_t Site::result_count() const { return first().results.size(); }

at::ScalarType Site::result_dtype() const {
  return in_use(translation_.recordings().front().values[first().results[0]].dtype);
}

Shape Site::result_shape(size_t index) const {
  return translation_.shape_of(first().results[index]);
}

void Site::refuse(const std::string& use) const {
  throw InputError("there is no ONNX form of {} {}",
                   c10::toString(first().operation.operator_name()), use);
}

std::vector<const Operand*> Site::operands(const char* name) const {
  std::vector<const Operand*> all;
  for (const Recording& recording : translation_.recordings()) {
    const Step& step = recording.steps[step_];
    const std::optional<int> index = index_of(step, name);
    if (!index) throw Failure("{} has no argument '{}'", step.operation.schema().name(), name);
    all.push_back(&step.operands[*index]);
  }
  return all;
}

const c10::IValue& Site::fixed(const char* name) const {
  const std::vector<const Operand*> all = operands(name);
  for (const Operand* operand : all) {
    if (operand->constant != all[0]->constant)
      throw SizeDependent("the argument '{}' changes with the input's shape", name);
  }
  return all[0]->constant;
}

at::Tensor Site::stand_in(const char* name) const {
  const Operand& operand = *operands(name)[0];
  if (operand.values.empty()) return as_tensor(operand.constant);
  const Value& value = translation_.recordings().front().values[operand.values[0]];
  return symbolic_tensor(value.sizes, value.dtype);
}

}  // namespace toolkit::onnx
