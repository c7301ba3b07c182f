#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

class Reorient {
 public:
  explicit Reorient(const tk::Setup& setup) {
    setup.describe.set("identity", common::axes_of(setup.description) == 2);
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    if (const auto world = common::world_of(sample))
      reorder(sample, common::AxisOrder::nearest(*world));
    emit(sample);
  }
};

}  // namespace

TK_PLUGIN(tk::transform<Reorient>("reorient"))
