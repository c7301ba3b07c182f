#include "host/kernels/normalization.hpp"

#include <cmath>

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include "host/kernels/layout.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::kernels {
namespace {

/// Pixels that are summed in float32 before the sum moves on to float64.
constexpr int64_t kSummedPixels = 256;
/// The least that is worth a task of its own.
constexpr int64_t kSharedNumbers = 1 << 14;
constexpr int64_t kSharesForAThread = 8;

/// A grid's pixels as tasks. They fall into equal parts that have statistics of their own, and no
/// task crosses from one to the next.
class Shares {
 public:
  Shares(const Grid& grid, int64_t parts) : part_pixels_(grid.pixels() / parts), parts_(parts) {
    const int64_t worth =
        std::min(grid.pixels() * grid.channels / kSharedNumbers, grid.pixels() / 64);
    if (worth < 2) return;
    const int64_t all =
        round_up(std::min(worth, kSharesForAThread * thread_count()), thread_count());
    for_a_part_ = divide_up(all, parts);
  }

  int64_t count() const { return parts_ * for_a_part_; }
  int64_t part_of(int64_t share) const { return share / for_a_part_; }
  Range pixels_of(int64_t share) const {
    const Range within = share_of(part_pixels_, share % for_a_part_, for_a_part_);
    const int64_t first = part_of(share) * part_pixels_;
    return {first + within.begin, first + within.end};
  }

 private:
  int64_t part_pixels_;
  int64_t parts_;
  int64_t for_a_part_ = 1;
};

template <class Body>
void for_each_share(const Grid& grid, int64_t parts, const Body& body) {
  const Shares shares(grid, parts);
  for_each_task(shares.count(), [&](int64_t share) { body(shares.pixels_of(share)); });
}

/// Two sums for each channel, of one part after another.
using Sums = std::vector<std::array<double, 2>>;

/// `add(pixels, two rows of zeros, sums)` adds some pixels' part to the sums of each channel.
template <class Add>
Sums sum_channels(const Grid& grid, int64_t parts, const Add& add) {
  const Shares shares(grid, parts);
  std::vector<Sums> own(shares.count(), Sums(grid.channels));
  for_each_task(shares.count(), [&](int64_t share) {
    const Range pixels = shares.pixels_of(share);
    const int64_t pitch = cache_friendly(grid.channels);
    const Buffer room(2 * pitch);
    for (int64_t first = pixels.begin; first < pixels.end; first += kSummedPixels) {
      std::fill_n(room.data(), 2 * pitch, 0.0F);
      add(Range{first, std::min(first + kSummedPixels, pixels.end)}, Rows{room.data(), pitch},
          own[share]);
    }
  });
  Sums sums(parts * grid.channels);
  for (int64_t share = 0; share < shares.count(); ++share) {
    for (int64_t c = 0; c < grid.channels; ++c) {
      for (const size_t i : {0, 1})
        sums[shares.part_of(share) * grid.channels + c][i] += own[share][c][i];
    }
  }
  return sums;
}

/// The sums of the values and of their squares. With `shifted`, float32 sums only their distances
/// from a nearby value, so that a small variance survives beside a large mean.
Sums moments(const Encoded& input, bool shifted, int64_t parts = 1) {
  const Grid grid = shape_of(input.tensor);
  const Buffer zeros = Buffer::zeros(grid.channels);
  return sum_channels(grid, parts, [&](Range pixels, Rows part, Sums& sums) {
    Buffer room;
    const ConstRows rows = input.read(pixels, room);
    const float* origins = shifted ? rows[0] : zeros.data();
    simd().add_moments(rows, pixels.size(), grid.channels, origins, part);
    const auto count = static_cast<double>(pixels.size());
    for (int64_t c = 0; c < grid.channels; ++c) {
      const double origin = origins[c];
      sums[c][0] += part[0][c] + count * origin;
      sums[c][1] += part[1][c] + origin * (2.0 * part[0][c] + count * origin);
    }
  });
}

template <class Value>
at::Tensor per_channel(int64_t channels, const Value& value) {
  at::Tensor tensor = at::empty({channels}, at::kFloat);
  auto* const data = tensor.mutable_data_ptr<float>();
  for (int64_t c = 0; c < channels; ++c) data[c] = static_cast<float>(value(c));
  return tensor;
}

template <class Value>
void move_towards(const at::Tensor& running, double momentum, const Value& value) {
  if (!running.defined()) return;
  auto* const data = running.mutable_data_ptr<float>();
  for (int64_t c = 0; c < running.numel(); ++c)
    data[c] = static_cast<float>(momentum * value(c) + (1 - momentum) * data[c]);
  running.unsafeGetTensorImpl()->bump_version();
}

struct NormUse : torch::CustomClassHolder {
  NormUse(const PendingNorm& norm, const Activation& after)
      : mean(norm.mean),
        inverse_deviation(norm.inverse_deviation),
        parts(mean.numel() / norm.weight.numel()),
        from_batch(norm.from_batch),
        has_addend(norm.addend.defined()),
        activation(after),
        pooling(norm.pooling) {
    const auto* const weight = norm.weight.const_data_ptr<float>();
    const auto* const inverse = inverse_deviation.const_data_ptr<float>();
    scale = per_channel(mean.numel(),
                        [&](int64_t i) { return weight[i % norm.weight.numel()] * inverse[i]; });
  }

  /// Where the statistics of the part that has these pixels begin.
  int64_t offset_for(const Grid& input, Range pixels) const {
    return pixels.begin / (input.pixels() / parts) * input.channels;
  }

  Normalization on(const Grid& input, Range pixels, const at::Tensor& bias,
                   ConstRows addend) const {
    return {.input = input.rows.from(pixels.begin).read_only(),
            .rows = pixels.size(),
            .channels = input.channels,
            .mean = mean.const_data_ptr<float>() + offset_for(input, pixels),
            .scale = scale.const_data_ptr<float>() + offset_for(input, pixels),
            .finish = {bias.const_data_ptr<float>(), addend.from(pixels.begin), activation}};
  }

  void normalize(const Encoded& input, const at::Tensor& bias, const at::Tensor& addend,
                 const Encoded& output) const {
    RECORD_FUNCTION("toolkit::batch_norm", {});
    const Grid grid = shape_of(input.tensor);
    const ConstRows added = rows_of(addend);
    for_each_share(grid, parts, [&](Range pixels) {
      Buffer room;
      output.write(pixels, [&](Range piece, Rows to) {
        Normalization norm = on(grid, piece, bias, added);
        norm.input = input.read(piece, room);
        simd().normalize(norm, to);
      });
    });
  }

  at::Tensor mean, inverse_deviation, scale;
  int64_t parts;
  bool from_batch, has_addend;
  Activation activation;
  Pooling pooling;
};

/// The part of the input's gradient that comes through the batch's statistics: for each channel,
/// a line in (input - mean).
Buffer statistics_line(const NormUse& use, Sums sums, int64_t pixels) {
  const int64_t channels = std::ssize(sums);
  if (use.pooling.sum) {
    use.pooling.sum(at::from_blob(sums.data(), {channels, 2}, at::kDouble));
    pixels = use.pooling.pixels;
  }
  Buffer line = Buffer::zeros(2 * channels);
  const auto* const scale = use.scale.const_data_ptr<float>();
  const auto* const inverse = use.inverse_deviation.const_data_ptr<float>();
  for (int64_t c = 0; use.from_batch && c < channels; ++c) {
    const double share = -scale[c] / static_cast<double>(pixels);
    line.data()[c] = static_cast<float>(share * sums[c][0]);
    line.data()[channels + c] = static_cast<float>(share * sums[c][1] * inverse[c] * inverse[c]);
  }
  return line;
}

struct NormFunction : torch::autograd::Function<NormFunction> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  static at::Tensor forward(Context* context, const at::Tensor& input, const at::Tensor& weight,
                            const at::Tensor& bias, const std::optional<at::Tensor>& addend,
                            const c10::intrusive_ptr<NormUse>& use) {
    at::Tensor output = empty_channels_last(input.sizes());
    use->normalize({input}, bias, addend.value_or(at::Tensor()), {output});
    context->saved_data["use"] = c10::IValue::make_capsule(use);
    // The way back needs SiLU's input again, and can tell the others' gradient from their output.
    at::Tensor kept;
    if (addend && use->activation.changes_anything())
      kept = use->activation.silu ? *addend : output;
    context->save_for_backward({input, weight, bias, kept});
    return output;
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    RECORD_FUNCTION("toolkit::batch_norm_gradient", {});
    const auto& use = static_cast<const NormUse&>(*context->saved_data["use"].toCapsule());
    const Tensors saved = context->get_saved_variables();
    const Grid grid = grid_of(saved[0]);
    const at::Tensor gradient = with_channels_last(gradients[0]);
    const ConstRows given = rows_of(gradient);
    const bool silu = use.activation.silu;
    const ConstRows output = silu ? ConstRows{} : rows_of(saved[3]);
    const ConstRows addend = silu ? rows_of(saved[3]) : ConstRows{};
    // The gradient before the activation is written out if it is a result too, as with an addend,
    // or costly.
    const bool writes = output.data != nullptr || silu;
    const at::Tensor passed = writes ? empty_channels_last(gradient.sizes()) : gradient;
    const Rows passed_rows = grid_of(passed).rows;

    const Sums sums = sum_channels(grid, use.parts, [&](Range pixels, Rows part, Sums& total) {
      simd().add_gradient_moments({use.on(grid, pixels, saved[2], addend),
                                   output.from(pixels.begin), given.from(pixels.begin)},
                                  part, writes ? passed_rows.from(pixels.begin) : Rows{});
      for (int64_t c = 0; c < grid.channels; ++c) {
        total[c][0] += part[0][c];
        total[c][1] += part[1][c];
      }
    });
    const auto* const inverse = use.inverse_deviation.const_data_ptr<float>();
    const auto over_parts = [&](const auto& value) {
      return per_channel(grid.channels, [&](int64_t c) {
        double sum = 0;
        for (int64_t i = c; i < std::ssize(sums); i += grid.channels) sum += value(i);
        return sum;
      });
    };
    Tensors results{{},
                    over_parts([&](int64_t i) { return sums[i][1] * inverse[i]; }),
                    over_parts([&](int64_t i) { return sums[i][0]; }),
                    use.has_addend ? passed : at::Tensor(),
                    {}};
    if (!context->needs_input_grad(0)) return results;

    results[0] = empty_channels_last(gradient.sizes());
    const Rows to = grid_of(results[0]).rows;
    const Buffer line = statistics_line(use, sums, grid.pixels() / use.parts);
    for_each_share(grid, use.parts, [&](Range pixels) {
      Normalization forward = use.on(grid, pixels, saved[2], {});
      if (writes) forward.finish.activation = {};
      simd().normalize_back({forward, {}, passed_rows.from(pixels.begin).read_only()},
                            {line.data() + use.offset_for(grid, pixels), std::ssize(sums)},
                            to.from(pixels.begin));
    });
    return results;
  }
};

}  // namespace

bool BatchNorm::fits(int64_t channels) const {
  const auto fits_or_absent = [&](const at::Tensor& tensor) {
    return !tensor.defined() || (is_plain_float(tensor) && tensor.is_contiguous() &&
                                 tensor.sizes() == at::IntArrayRef{channels});
  };
  return std::ranges::all_of(std::array{weight, bias, running_mean, running_variance},
                             fits_or_absent) &&
         running_mean.defined() == running_variance.defined() &&
         (training || running_mean.defined());
}

std::optional<PendingNorm> begin_batch_norm(const at::Tensor& input, const BatchNorm& norm,
                                            const Encoding& encoding) {
  if ((encoding.is_float() && !is_float_batch(input)) || !norm.fits(input.size(1)))
    return std::nullopt;
  const int64_t channels = input.size(1);
  const int64_t parts = norm.per_sample ? input.size(0) : 1;
  if (norm.training && input.numel() == channels) return std::nullopt;
  RECORD_FUNCTION("toolkit::batch_norm_statistics", {});
  PendingNorm pending{.input = with_channels_last(input),
                      .weight = norm.weight.defined() ? norm.weight : at::ones({channels}),
                      .bias = norm.bias.defined() ? norm.bias : at::zeros({channels}),
                      .mean = {},
                      .inverse_deviation = {},
                      .from_batch = norm.training};
  const auto set_statistics = [&](const auto& mean, const auto& variance) {
    pending.mean = per_channel(parts * channels, mean);
    pending.inverse_deviation = per_channel(
        parts * channels, [&](int64_t c) { return 1 / std::sqrt(variance(c) + norm.epsilon); });
  };
  if (!norm.training) {
    set_statistics(
        [data = norm.running_mean.const_data_ptr<float>()](int64_t c) { return data[c]; },
        [data = norm.running_variance.const_data_ptr<float>()](int64_t c) { return data[c]; });
    return pending;
  }
  const Grid grid = shape_of(pending.input);
  const Sums sums = moments({pending.input, encoding}, true, parts);
  const auto count = static_cast<double>(grid.pixels()) / static_cast<double>(parts);
  const auto mean = [&](int64_t c) { return sums[c][0] / count; };
  const auto variance = [&](int64_t c) {
    return std::max(sums[c][1] / count - mean(c) * mean(c), 0.0);
  };
  set_statistics(mean, variance);
  move_towards(norm.running_mean, norm.momentum, mean);
  move_towards(norm.running_variance, norm.momentum,
               [&](int64_t c) { return variance(c) * count / (count - 1); });
  return pending;
}

at::Tensor finish_batch_norm(const PendingNorm& norm, const Activation& activation) {
  return NormFunction::apply(
      norm.input, norm.weight, norm.bias,
      norm.addend.defined() ? std::optional(with_channels_last(norm.addend)) : std::nullopt,
      c10::make_intrusive<NormUse>(norm, activation));
}

void finish_batch_norm(const PendingNorm& norm, const Encoding& encoding,
                       const Activation& activation, const Encoded& output) {
  NormUse(norm, activation)
      .normalize({norm.input, encoding}, norm.bias, with_channels_last(norm.addend), output);
}

at::Tensor channel_moments(const at::Tensor& tensor) {
  Sums sums = moments({tensor}, true);
  return at::from_blob(sums.data(), {std::ssize(sums), 2}, at::kDouble).t().clone();
}

at::Tensor channel_sums(const at::Tensor& tensor) {
  const Sums sums = moments({tensor}, false);
  return per_channel(tensor.size(1), [&](int64_t c) { return sums[c][0]; });
}

}  // namespace toolkit::kernels
