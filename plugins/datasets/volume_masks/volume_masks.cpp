#include "dicom_labels.hpp"
#include "toolkit/sdk.hpp"

namespace volume_masks {
namespace {

class VolumeMasks : public common::VolumeDataset {
 public:
  static bool recognize(const std::string& path) { return has_known_layout(path); }

  explicit VolumeMasks(const tk::Setup& setup) : VolumeDataset(setup) {
    const std::vector<FoundCase> cases = find_cases(setup.path);
    const common::MaskHints hints(setup);
    common::VolumeSplits splits;
    for (const FoundCase& found : cases) {
      common::VolumeCase& entry = splits[found.split].emplace_back(found.entry);
      if (found.label_objects.empty()) continue;
      entry.add_labels = std::bind_front(add_dicom_labels, found, hints.segment_names);
    }
    index(setup, splits, classes_of(cases, hints, setup.path));
  }
};

}  // namespace
}  // namespace volume_masks

TK_PLUGIN(tk::dataset<volume_masks::VolumeMasks>("volume_masks"))
