#include "common/geometry.hpp"
#include "common/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

class Pad {
 public:
  explicit Pad(const tk::Setup& setup)
      : multiple_(setup.options["multiple"] ? setup.options["multiple"].as<int64_t>()
                                            : common::size_multiple(setup.description)) {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    common::Extent extent = common::extent_of(common::image_of(sample));
    for (int64_t& size : extent) size = common::round_up(size, multiple_);
    common::pad_to(sample, extent);
    // The largest of several multiples is one too, so samples of any sizes can share a batch.
    for (tk::Field& field : sample.fields()) {
      if (common::is_dense(field) && field.batching == TK_BATCH_STACK)
        field.batching = TK_BATCH_PAD;
      sample.set(field);
    }
    emit(sample);
  }

 private:
  int64_t multiple_;
};

}  // namespace

TK_PLUGIN(tk::transform<Pad>("pad"))
