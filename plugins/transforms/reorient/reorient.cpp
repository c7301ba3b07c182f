#include "common/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

class Reorient {
 public:
  void apply(tk::Record sample, const tk::Sink& emit) const {
    if (const auto world = common::world_of(sample))
      reorder(sample, common::AxisOrder::nearest(*world));
    emit(sample);
  }
};

}  // namespace

TK_PLUGIN(tk::transform<Reorient>("reorient"))
