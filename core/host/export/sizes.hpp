// Sizes that follow the input's. Recordings for several inputs show what each came to, and from
// that, how the graph can compute it.
#pragma once

#include <optional>
#include <vector>

#include "host/export/onnx_graph.hpp"

namespace toolkit::onnx {

/// A whole number, as it was in each recording.
struct Size {
  Ints seen;

  bool is_fixed() const { return std::ranges::count(seen, seen.front()) == std::ssize(seen); }
  /// A fixed one, for as many recordings.
  Size with_value(int64_t value) const { return {Ints(seen.size(), value)}; }
  bool operator==(const Size&) const = default;
};
using Shape = std::vector<Size>;

/// Computes sizes in the graph, from the shapes of the tensors so far.
class SizeFormulas {
 public:
  explicit SizeFormulas(Graph& graph) : graph_(graph) {}

  void add_tensor(const Wire& wire, const Shape& shape);

  /// An int64 [1], or nothing if no formula explains the size. Those that are tried, with a and b
  /// for earlier sizes: a fraction of a product of the `nearby` ones; a times a fraction; a plus a
  /// number; a rounded up to a multiple; and a + b or a - b, whole or halved.
  std::optional<Wire> find(const Size& size, const Shape& nearby);

 private:
  struct Known {
    Size size;
    Wire tensor;
    int64_t axis = 0;
    std::optional<Wire> wire{};  ///< Made when it is first needed.
  };

  Wire wire_of(Known& known);
  Wire apply(const char* type, const Wire& wire, int64_t number);
  std::optional<Wire> as_product(const Size& size, const Shape& factors);
  std::optional<Wire> from_one(const Size& size, Known& a);
  std::optional<Wire> from_two(const Size& size, Known& a, Known& b);
  std::optional<Wire> search(const Size& size, Shape nearby);

  Graph& graph_;
  std::vector<Known> known_;
};

}  // namespace toolkit::onnx
