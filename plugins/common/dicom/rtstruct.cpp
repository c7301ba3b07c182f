#include "common/dicom/rtstruct.hpp"

#include <set>

#include "common/dicom/file.hpp"

namespace common::dicom {
namespace {

/// In millimetres. It keeps all arithmetic on coordinates finite.
constexpr double kFurthest = 1e7;

void add_contour(const Item& item, Structure& roi, const fs::path& file) {
  const std::string type = item.text(kContourGeometricType);
  if (type != "CLOSED_PLANAR" && type != "CLOSEDPLANAR_XOR") return;
  const std::vector<double> numbers = item.numbers(kContourData);
  const int64_t count = item.whole_number(kNumberOfContourPoints).value_or(std::ssize(numbers) / 3);
  if (numbers.size() % 3 != 0 || count > std::ssize(numbers) / 3 ||
      std::ranges::any_of(numbers, [](double value) { return std::abs(value) > kFurthest; })) {
    throw tk::BadInput(file.string(), ": a contour of '", roi.name,
                       "' is cut short or damaged; export it again");
  }
  Contour contour;
  for (size_t i = 0; i < numbers.size(); i += 3)
    contour.push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
  // Some programs write a contour twice, and the second would cut out the first.
  const bool is_copy =
      type == "CLOSED_PLANAR" && std::ranges::find(roi.contours, contour) != roi.contours.end();
  if (!contour.empty() && !is_copy) roi.contours.push_back(std::move(contour));
}

}  // namespace

std::vector<Structure> read_rtstruct(const fs::path& file) {
  const File whole(file, kRoiObservations);
  whole.require_read();
  const Item& root = whole.root();
  if (!root.has(kRoiContours))
    throw tk::BadInput(file.string(), ": it has no contours, or is cut short; export it again");

  std::vector<Structure> rois;
  for (const Item& item : root.items(kStructureSetRois)) {
    const std::optional<int64_t> number = item.whole_number(kRoiNumber);
    if (!number || std::ranges::count(rois, *number, &Structure::number) != 0)
      throw tk::BadInput(file.string(), ": its ROIs do not each have a number; export it again");
    rois.push_back({item.unicode(kRoiName), *number, item.text(kReferencedFrameOfReferenceUid)});
  }
  const auto roi_of = [&](const Item& item) {
    return std::ranges::find(rois, item.whole_number(kReferencedRoiNumber),
                             [](const Structure& roi) { return std::optional(roi.number); });
  };
  for (const Item& item : root.items(kRoiContours)) {
    tk::throw_if_cancelled();
    const auto roi = roi_of(item);
    if (roi == rois.end()) continue;
    for (const Item& contour : item.items(kContours)) add_contour(contour, *roi, file);
  }
  const std::set<std::string> aids{"BOLUS", "EXTERNAL", "FIXATION", "SUPPORT"};
  for (const Item& item : root.items(kRoiObservations)) {
    if (const auto roi = roi_of(item); roi != rois.end())
      roi->is_planning_aid = aids.contains(item.text(kRoiInterpretedType));
  }
  return rois;
}

}  // namespace common::dicom
