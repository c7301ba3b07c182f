// A few queries at a time attend to all of a head's keys, so their weights never leave the cache.
// The backward pass works the weights out again.
#include "host/kernels/attention.hpp"

#include <numeric>

#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include "host/kernels/filter.hpp"
#include "host/kernels/layout.hpp"

namespace toolkit::kernels {
namespace {

constexpr int64_t kQueriesAtOnce = 48;

/// A thread's own matrix, whose rows end with zeros up to a whole number of vectors.
class Sheet {
 public:
  Sheet(int64_t rows, int64_t columns)
      : pitch_(cache_friendly(columns)), buffer_(Buffer::zeros(rows * pitch_)) {}

  Rows rows() const { return {buffer_.data(), pitch_}; }
  ConstRows read() const { return rows().read_only(); }

 private:
  int64_t pitch_;
  Buffer buffer_;
};

/// Of any number of columns.
void multiply_panels(Product product, void (*multiply)(const Product&) = simd().multiply) {
  const Product whole = product;
  for (int64_t index = 0; index < panel_count(whole.columns); ++index) {
    const Panel panel = panel_of(whole.columns, index);
    product.right = whole.right.from(0, panel.first);
    product.out = whole.out.from(0, panel.first);
    product.columns = panel.columns;
    multiply(product);
  }
}

/// One head of one sample. `index` counts both.
Rows head_of(const at::Tensor& tensor, int64_t index) {
  const int64_t heads = tensor.size(1);
  return {tensor.data_ptr<float>() + index / heads * tensor.stride(0) +
              index % heads * tensor.stride(1),
          tensor.stride(2)};
}

/// [B, H, N, C] as `like`, which lies in memory as [B, N, H, C].
at::Tensor empty_heads(const at::Tensor& like, int64_t channels) {
  const int64_t heads = like.size(1);
  const int64_t tokens = like.size(2);
  return like.new_empty_strided({like.size(0), heads, tokens, channels},
                                {tokens * heads * channels, channels, heads * channels, 1});
}

at::Tensor with_whole_rows(const at::Tensor& tensor) {
  return tensor.stride(3) == 1 ? tensor : tensor.contiguous();
}

struct AttentionInputs {
  at::Tensor query, key, value;
  int64_t heads = query.size(0) * query.size(1);  ///< Of all samples.
  int64_t queries = query.size(2);
  int64_t keys = key.size(2);
  int64_t channels = key.size(3);
  int64_t value_channels = value.size(3);
  int64_t block = std::min(queries, kQueriesAtOnce);
  float scale = 1 / std::sqrt(static_cast<float>(channels));

  /// out[rows, keys] = left[rows, depth] x transposed[depth, keys]
  void against_keys(ConstRows left, int64_t rows, int64_t depth, const Sheet& transposed,
                    const Sheet& out) const {
    multiply_panels({.left = left,
                     .right = transposed.read(),
                     .out = out.rows(),
                     .rows = rows,
                     .depth = depth,
                     .columns = round_up(keys, simd().lanes)});
  }
  /// out[rows, columns] = weights[rows, keys] x right[keys, columns]
  void over_keys(const Sheet& weights, int64_t rows, const Sheet& right, int64_t columns,
                 Rows out) const {
    multiply_panels({.left = weights.read(),
                     .right = right.read(),
                     .out = out,
                     .rows = rows,
                     .depth = keys,
                     .columns = columns});
  }
  /// out[keys, columns] += the transposed weights[rows, keys] x right[rows, columns]
  void over_queries(const Sheet& weights, int64_t rows, const Sheet& right, int64_t columns,
                    const Sheet& out, bool accumulate) const {
    multiply_panels({.left = {weights.rows().data, 1},
                     .left_step = weights.rows().pitch,
                     .right = right.read(),
                     .out = out.rows(),
                     .rows = keys,
                     .depth = rows,
                     .columns = round_up(columns, simd().lanes),
                     .accumulate = accumulate});
  }
};

/// One head's keys and values, as the right sides of two products.
class FloatHead {
 public:
  explicit FloatHead(const AttentionInputs& in)
      : in_(in),
        keys_(in.channels, in.keys),
        values_(in.keys, in.value_channels),
        weights_(in.block, in.keys) {}

  void load(ConstRows keys, ConstRows values) const {
    simd().transpose(keys, keys_.rows(), in_.keys, in_.channels);
    simd().copy(values, values_.rows(), in_.keys, in_.value_channels);
  }

  void attend(ConstRows queries, int64_t rows, float* moments, Rows out) const {
    in_.against_keys(queries, rows, in_.channels, keys_, weights_);
    simd().exponentiate({weights_.rows(), rows, in_.keys, in_.scale, moments});
    in_.over_keys(weights_, rows, values_, in_.value_channels, out);
  }

 private:
  const AttentionInputs& in_;
  Sheet keys_, values_, weights_;
};

/// The same in bfloat16. Each float's place holds two neighbours in a product's depth.
class PairedHead {
 public:
  explicit PairedHead(const AttentionInputs& in)
      : in_(in),
        depth_(divide_up(in.channels, 2)),
        key_pairs_(round_up(in.keys, 2 * simd().lanes) / 2),
        rounded_(std::max(in.keys, in.block), depth_),
        keys_(depth_, in.keys),
        values_(key_pairs_, in.value_channels),
        weights_(in.block, 2 * key_pairs_) {}

  void load(ConstRows keys, ConstRows values) const {
    simd().transpose(rounded(keys, in_.keys), keys_.rows(), in_.keys, depth_);
    simd().pair_rows(values, values_.rows(), in_.keys, in_.value_channels, simd().lanes);
  }

  void attend(ConstRows queries, int64_t rows, float* moments, Rows out) const {
    multiply_panels({.left = rounded(queries, rows),
                     .right = keys_.read(),
                     .out = weights_.rows(),
                     .rows = rows,
                     .depth = depth_,
                     .columns = round_up(in_.keys, simd().lanes)},
                    simd().multiply_pairs);
    simd().exponentiate_to_pairs({weights_.rows(), rows, in_.keys, in_.scale, moments});
    multiply_panels({.left = weights_.read(),
                     .right = values_.read(),
                     .out = out,
                     .rows = rows,
                     .depth = key_pairs_,
                     .columns = in_.value_channels},
                    simd().multiply_pairs);
  }

 private:
  ConstRows rounded(ConstRows from, int64_t rows) const {
    simd().pair_columns(from, rounded_.rows(), rows, in_.channels);
    return rounded_.read();
  }

  const AttentionInputs& in_;
  int64_t depth_, key_pairs_;
  Sheet rounded_, keys_, values_, weights_;
};

/// Gives the output, and two moments for each query, as Softmax describes.
template <class Head>
std::pair<at::Tensor, at::Tensor> attend_forward(const AttentionInputs& in) {
  RECORD_FUNCTION("toolkit::attention", (std::vector<c10::IValue>{in.query, in.key}));
  const at::Tensor output = empty_heads(in.query, in.value_channels);
  const at::Tensor moments = in.query.new_empty({in.heads, in.queries, 2});
  const int64_t blocks = divide_up(in.queries, in.block);
  // Each part transposes the keys for itself, so a head is cut only to keep all threads busy.
  const int64_t parts = std::min(blocks, thread_count() / std::gcd(in.heads, thread_count()));
  share_out(in.heads * parts, [&](Tasks& tasks) {
    const Head own(in);
    while (const auto task = tasks.take()) {
      const int64_t head = *task / parts;
      own.load(head_of(in.key, head).read_only(), head_of(in.value, head).read_only());
      const Range share = share_of(in.queries, *task % parts, parts);
      const int64_t step = even_piece(share.size(), in.block);
      for (int64_t first = share.begin; first < share.end; first += step) {
        const int64_t rows = std::min(step, share.end - first);
        float* const of_rows = moments.data_ptr<float>() + 2 * (head * in.queries + first);
        const Rows out = head_of(output, head).from(first);
        own.attend(head_of(in.query, head).from(first).read_only(), rows, of_rows, out);
        simd().divide_by_totals({out, rows, in.value_channels, 1, of_rows});
      }
    }
  });
  return {output, moments};
}

/// The gradients of the query, the key and the value.
std::vector<at::Tensor> attend_backward(const AttentionInputs& in, const at::Tensor& gradient,
                                        float* moments) {
  const std::vector results{empty_heads(in.query, in.channels), empty_heads(in.key, in.channels),
                            empty_heads(in.value, in.value_channels)};
  share_out(in.heads, [&](Tasks& tasks) {
    const Sheet turned_keys(in.channels, in.keys);
    const Sheet turned_values(in.value_channels, in.keys);
    const Sheet keys(in.keys, in.channels);
    const Sheet of_keys(in.keys, in.channels);
    const Sheet of_values(in.keys, in.value_channels);
    const Sheet queries(in.block, in.channels);
    const Sheet of_outputs(in.block, in.value_channels);
    const Sheet weights(in.block, in.keys);
    const Sheet of_weights(in.block, in.keys);
    while (const auto task = tasks.take()) {
      const int64_t head = *task;
      simd().copy(head_of(in.key, head).read_only(), keys.rows(), in.keys, in.channels);
      simd().transpose(keys.read(), turned_keys.rows(), in.keys, in.channels);
      simd().transpose(head_of(in.value, head).read_only(), turned_values.rows(), in.keys,
                       in.value_channels);
      for (int64_t first = 0; first < in.queries; first += in.block) {
        const int64_t rows = std::min(in.block, in.queries - first);
        simd().copy(head_of(in.query, head).from(first).read_only(), queries.rows(), rows,
                    in.channels);
        simd().copy(head_of(gradient, head).from(first).read_only(), of_outputs.rows(), rows,
                    in.value_channels);
        in.against_keys(queries.read(), rows, in.channels, turned_keys, weights);
        in.against_keys(of_outputs.read(), rows, in.value_channels, turned_values, of_weights);
        simd().softmax_back(
            {weights.rows(), rows, in.keys, in.scale, moments + 2 * (head * in.queries + first)},
            of_weights.rows());
        in.over_keys(of_weights, rows, keys, in.channels, head_of(results[0], head).from(first));
        in.over_queries(of_weights, rows, queries, in.channels, of_keys, first > 0);
        in.over_queries(weights, rows, of_outputs, in.value_channels, of_values, first > 0);
      }
      simd().copy(of_keys.read(), head_of(results[1], head), in.keys, in.channels);
      simd().copy(of_values.read(), head_of(results[2], head), in.keys, in.value_channels);
    }
  });
  return results;
}

struct AttentionFunction : torch::autograd::Function<AttentionFunction> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  static at::Tensor forward(Context* context, const at::Tensor& query, const at::Tensor& key,
                            const at::Tensor& value) {
    const auto [output, moments] = attend_forward<FloatHead>({query, key, value});
    context->save_for_backward({query, key, value, moments});
    return output;
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    RECORD_FUNCTION("toolkit::attention_gradient", {});
    const Tensors saved = context->get_saved_variables();
    return attend_backward({saved[0], saved[1], saved[2]}, with_whole_rows(gradients[0]),
                           saved[3].data_ptr<float>());
  }
};

}  // namespace

at::Tensor attend(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                  Arithmetic arithmetic) {
  const auto fits = [&](const at::Tensor& tensor) {
    return is_plain_float(tensor) && tensor.dim() == 4 &&
           tensor.sizes().slice(0, 2) == query.sizes().slice(0, 2);
  };
  if (!fits(query) || !fits(key) || !fits(value) || key.size(3) != query.size(3) ||
      value.size(2) != key.size(2))
    return {};
  const AttentionInputs in{with_whole_rows(query), with_whole_rows(key), with_whole_rows(value)};
  if (arithmetic != Arithmetic::kFloat32 && multiplies_pairs()) {
    return attend_forward<PairedHead>(in).first;
  }
  return AttentionFunction::apply(in.query, in.key, in.value);
}

}  // namespace toolkit::kernels
