#include "probability_files.hpp"

#include "array_files.hpp"
#include "common/files/pairs.hpp"
#include "nifti.hpp"
#include "toolkit/sdk/ops.hpp"

namespace volume_io {

ProbabilityFiles::ProbabilityFiles(const tk::Setup& setup)
    : folder_(fs::path(setup.path) / "probabilities"),
      has_background_(!setup.description["regions"].as_or(false)) {}

void ProbabilityFiles::write(const tk::Record& source, const tk::Record& prediction) const {
  if (!prediction.has("probabilities") && !prediction.has("mask_logits"))
    throw tk::BadInput("it writes the probabilities of masks, and this network predicts none");
  tk::Tensor all = prediction.has("probabilities") ? prediction["probabilities"]
                                                   : prediction["mask_logits"].sigmoid();
  if (has_background_) all = tk::cat({clamp(1 - all.sum({0}), 0, 1).unsqueeze(0), all}, 0);
  const std::optional<common::Matrix> world = common::world_of(source);
  if (!world)
    return common::write_file(folder_ / (source.text("stem") + ".npy"), npy_bytes<float>(all));
  const fs::path input = source.text("path");
  write_whole(folder_ / (source.text("stem") + ".nii.gz"), [&](const fs::path& staged) {
    if (common::lowercase(common::volume_suffix(input)).starts_with(".nii")) {
      write_nifti(staged, all, input);
    } else {
      write_nifti(staged, all, *world);
    }
  });
}

}  // namespace volume_io
