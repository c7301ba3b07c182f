// Weighted sums of scattered rows, for deformable attention. Part of simd.cpp.

void blend(const Blend& blend, float* out) {
  for_each_part(blend.channels, [&](auto part) HWY_ATTR {
    Vector sum = hn::Zero(kTag);
    for (size_t i = 0; i < blend.rows.size(); ++i)
      sum = hn::MulAdd(all(blend.factors[i]), part.load(blend.cells[blend.rows[i]]), sum);
    part.store(sum, out);
  });
}

void blend_back(const Blend& blend, const float* gradient, Rows of_cells, float* of_factors) {
  for (size_t i = 0; i < blend.rows.size(); ++i) {
    Vector product = hn::Zero(kTag);
    for_each_part(blend.channels, [&](auto part) HWY_ATTR {
      const Vector given = part.load(gradient);
      product = hn::MulAdd(given, part.load(blend.cells[blend.rows[i]]), product);
      add_to(of_cells[blend.rows[i]], part, given * all(blend.factors[i]));
    });
    of_factors[i] = hn::GetLane(hn::SumOfLanes(kTag, product));
  }
}
