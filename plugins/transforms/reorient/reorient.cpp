#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

class Reorient {
 public:
  explicit Reorient(const tk::Setup& setup)
      : is_flat_(common::axes_of(setup.description) == 2),
        to_(setup.options["to"].as<std::string>()) {
    const auto order = setup.options["transpose"].list<size_t>();
    if (!order.empty() && !std::ranges::is_permutation(order, transposition_.from))
      throw tk::BadInput("transpose must have 0, 1 and 2, each once");
    for (size_t i = 0; i < order.size(); ++i) transposition_.from[2 - i] = 2 - order[i];
    setup.describe.set("identity", is_flat_ || (to_ == "file" && !transposes()));
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    if (const auto world = common::world_of(sample); world && to_ != "file") {
      const double sign = to_ == "RAS" ? -1 : 1;
      reorder(sample,
              common::AxisOrder::nearest(common::Matrix::scaling({sign, sign, 1}) * *world));
    }
    if (!is_flat_ && transposes()) reorder(sample, transposition_);
    emit(sample);
  }

 private:
  bool transposes() const { return !std::ranges::is_sorted(transposition_.from); }

  bool is_flat_;
  std::string to_;
  common::AxisOrder transposition_;
};

}  // namespace

TK_PLUGIN(tk::transform<Reorient>("reorient"))
