#include "host/export/sizes.hpp"

#include <numeric>

namespace toolkit::onnx {
namespace {

/// Products of up to 2^this many subsets are tried.
constexpr size_t kMostFactors = 8;

/// Whether `formula(recording)` gives the size in every recording.
template <class Formula>
bool explains(const Size& size, const Formula& formula) {
  for (size_t i = 0; i < size.seen.size(); ++i) {
    if (size.seen[i] != formula(i)) return false;
  }
  return true;
}

}  // namespace

void SizeFormulas::add_tensor(const Wire& wire, const Shape& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!shape[axis].is_fixed() && std::ranges::count(known_, shape[axis], &Known::size) == 0)
      known_.push_back({shape[axis], wire, axis});
  }
}

std::optional<Wire> SizeFormulas::find(const Size& size, const Shape& nearby) {
  if (size.is_fixed()) return graph_.ints({size.seen.front()});
  if (const auto found = std::ranges::find(known_, size, &Known::size); found != known_.end())
    return wire_of(*found);
  std::optional<Wire> wire = search(size, nearby);
  if (wire) known_.push_back({.size = size, .tensor = {}, .wire = wire});
  return wire;
}

Wire SizeFormulas::wire_of(Known& known) {
  if (!known.wire) {
    known.wire = graph_.node("Shape", {known.tensor},
                             {{"start", known.axis}, {"end", known.axis + 1}}, at::kLong);
  }
  return *known.wire;
}

Wire SizeFormulas::apply(const char* type, const Wire& wire, int64_t number) {
  const bool is_additive = std::string_view(type) == "Add";
  return number == (is_additive ? 0 : 1) ? wire : graph_.node(type, {wire, graph_.ints({number})});
}

std::optional<Wire> SizeFormulas::as_product(const Size& size, const Shape& factors) {
  const auto product = [&](size_t recording) {
    int64_t total = 1;
    for (const Size& factor : factors) total *= factor.seen[recording];
    return total;
  };
  if (product(0) == 0) return std::nullopt;
  const int64_t common = std::gcd(size.seen[0], product(0));
  const int64_t times = size.seen[0] / common;
  const int64_t over = product(0) / common;
  const auto exactly = [&](size_t i) {
    return product(i) % over == 0 ? std::optional(product(i) / over * times) : std::nullopt;
  };
  if (!explains(size, exactly)) return std::nullopt;
  const auto wire_for = [&](const Size& factor) {
    return wire_of(*std::ranges::find(known_, factor, &Known::size));
  };
  Wire wire = wire_for(factors[0]);
  for (size_t i = 1; i < factors.size(); ++i)
    wire = graph_.node("Mul", {wire, wire_for(factors[i])});
  return apply("Div", apply("Mul", wire, times), over);
}

std::optional<Wire> SizeFormulas::from_one(const Size& size, Known& a) {
  if (std::optional<Wire> wire = as_product(size, {a.size})) return wire;
  const Ints& from = a.size.seen;
  const int64_t offset = size.seen[0] - from[0];
  if (explains(size, [&](size_t i) { return from[i] + offset; }))
    return apply("Add", wire_of(a), offset);
  int64_t unit = 0;
  for (const int64_t seen : size.seen) unit = std::gcd(unit, seen);
  if (explains(size, [&](size_t i) { return (from[i] + unit - 1) / unit * unit; }))
    return apply("Mul", apply("Div", apply("Add", wire_of(a), unit - 1), unit), unit);
  return std::nullopt;
}

std::optional<Wire> SizeFormulas::from_two(const Size& size, Known& a, Known& b) {
  struct Form {
    int64_t sign;
    int64_t offset;
    int64_t divisor;
  };
  // With the sign 0, these are the halves of a alone.
  for (const Form& form : {Form{1, 0, 1}, Form{-1, 0, 1}, Form{0, 0, 2}, Form{0, 1, 2},
                           Form{1, 0, 2}, Form{1, 1, 2}, Form{-1, 0, 2}, Form{-1, 1, 2}}) {
    const auto formula = [&](size_t i) {
      return (a.size.seen[i] + form.sign * b.size.seen[i] + form.offset) / form.divisor;
    };
    if (!explains(size, formula)) continue;
    Wire wire = wire_of(a);
    if (form.sign != 0) wire = graph_.node(form.sign > 0 ? "Add" : "Sub", {wire, wire_of(b)});
    return apply("Div", apply("Add", wire, form.offset), form.divisor);
  }
  return std::nullopt;
}

std::optional<Wire> SizeFormulas::search(const Size& size, Shape nearby) {
  std::erase_if(nearby,
                [&](const Size& it) { return std::ranges::count(known_, it, &Known::size) == 0; });
  nearby.resize(std::min(nearby.size(), kMostFactors));
  for (size_t subset = 1; subset < size_t{1} << nearby.size(); ++subset) {
    Shape factors;
    for (size_t i = 0; i < nearby.size(); ++i) {
      if ((subset >> i & 1) != 0) factors.push_back(nearby[i]);
    }
    if (std::optional<Wire> wire = as_product(size, factors)) return wire;
  }
  for (Known& a : known_) {
    if (std::optional<Wire> wire = from_one(size, a)) return wire;
  }
  for (Known& a : known_) {
    for (Known& b : known_) {
      if (std::optional<Wire> wire = from_two(size, a, b)) return wire;
    }
  }
  return std::nullopt;
}

}  // namespace toolkit::onnx
