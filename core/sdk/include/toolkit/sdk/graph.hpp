// Makes a transform or a codec part of exported graphs; toolkit/abi/graph.h has the contract.
//     TK_PLUGIN(tk::with_graph<Scale>(tk::transform<Scale>("scale")))
#pragma once

#include <string>
#include <vector>

#include "toolkit/abi/graph.h"
#include "toolkit/sdk/ops.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace tk {

/// void apply_graph(const Record& inputs, Record& outputs) const;
/// void restore_graph(const Record& inputs, Record& predictions) const;    optional
template <class T>
tk_component with_graph(tk_component component) {
  static const tk_graph functions{
      sizeof(tk_graph),
      [](void* self, tk_context* context, const tk_record* inputs, tk_record* outputs) {
        return detail::fill<T>(self, context, outputs, [&](const T& it, Record& record) {
          it.apply_graph(Record::borrow(inputs), record);
        });
      },
      [](void* self, tk_context* context, [[maybe_unused]] const tk_record* inputs,
         tk_record* predictions) {
        return detail::fill<T>(self, context, predictions,
                               [&]([[maybe_unused]] const T& it, [[maybe_unused]] Record& record) {
                                 if constexpr (requires { &T::restore_graph; })
                                   it.restore_graph(Record::borrow(inputs), record);
                               });
      }};
  component.extension = [](const char* id) -> const void* {
    return std::string(id) == TK_GRAPH_EXTENSION ? &functions : nullptr;
  };
  return component;
}

// Promised operations with which to decode without reading numbers.

inline Tensor sign(const Tensor& x) { return detail::call<"aten::sign">(x); }
/// Rounded down.
inline Tensor floor_divide(const Tensor& x, int64_t divisor) {
  return detail::call<"aten::div.Tensor_mode">(x, divisor, "floor");
}
inline Tensor gather(const Tensor& x, int64_t dimension, const Tensor& index) {
  return detail::call<"aten::gather">(x, dimension, index);
}
/// The largest values, in order, and their indices.
inline std::vector<Tensor> topk(const Tensor& x, int64_t count, int64_t dimension) {
  static const Operation operation("aten::topk");
  return operation.results(2, x, count, dimension);
}

struct SuppressOptions {
  double score_threshold;
  double iou_threshold;
  int64_t most_per_class;
};
/// Greedy non-maximum suppression within each class. For boxes [B, N, 4] and scores [B, N, C],
/// whether each score is kept.
inline Tensor suppress(const Tensor& boxes, const Tensor& scores, const SuppressOptions& options) {
  return detail::call<"toolkit::suppress">(boxes, scores, options.score_threshold,
                                           options.iou_threshold, options.most_per_class);
}

}  // namespace tk
