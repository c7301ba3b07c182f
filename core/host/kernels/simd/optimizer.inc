// The one update rule that LibTorch does not make in a single pass. Part of simd.cpp.

void rmsprop(const RmsProp& given, float* values, const float* gradients, float* squares,
             int64_t count) {
  const RmsProp rule = given;
  for_each_part(count, [&](auto part) HWY_ATTR {
    const Vector value = part.load(values);
    const Vector gradient = hn::MulAdd(all(rule.weight_decay), value, part.load(gradients));
    const Vector square =
        hn::MulAdd(all(rule.complement) * gradient, gradient, all(rule.alpha) * part.load(squares));
    part.store(square, squares);
    part.store(value - all(rule.rate) * gradient / (hn::Sqrt(square) + all(rule.epsilon)), values);
  });
}
