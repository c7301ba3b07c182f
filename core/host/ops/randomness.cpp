#include "host/ops/randomness.hpp"

#include <ATen/Context.h>
#include <ATen/ops/empty_like.h>

namespace toolkit {

bool draws_random_numbers(const c10::OperatorHandle& operation,
                          const torch::jit::Stack& arguments) {
  if (!operation.hasTag(at::Tag::nondeterministic_seeded)) return false;
  const c10::FunctionSchema& schema = operation.schema();
  if (schema.name() == "aten::dropout" && arguments[1].toDouble() == 0) return false;
  return std::ranges::none_of(std::array{"train", "training", "dropout_p"}, [&](const char* name) {
    const auto index = schema.argumentIndexWithName(name);
    return index && arguments[*index].isScalar() && !arguments[*index].toScalar().toBool();
  });
}

at::Generator seeded_generator(at::Device device, uint64_t seed) {
  at::Generator generator = at::globalContext()
                                .getAcceleratorHooksInterface(device.type())
                                .getNewGenerator(device.index());
  generator.set_current_seed(seed);
  return generator;
}

bool MaskedDropout::serves(const c10::OperatorHandle& operation,
                           const torch::jit::Stack& arguments) {
  return operation.schema().name() == "aten::dropout" && !arguments[0].toTensor().is_cpu() &&
         arguments[2].toBool() && arguments[1].toDouble() > 0 && arguments[1].toDouble() < 1;
}

at::Tensor MaskedDropout::new_mask() const { return at::empty_like(input_); }

void MaskedDropout::draw(const at::Tensor& mask, uint64_t seed) const {
  mask.bernoulli_(kept_, seeded_generator(mask.device(), seed));
}

}  // namespace toolkit
