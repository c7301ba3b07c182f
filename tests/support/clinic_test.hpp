#pragma once

#include "support/clinic_files.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {

/// For DICOM's label objects.
class ClinicTest : public VolumeTest {
 protected:
  /// A slice's rows, with a space between them, and a dot for 0.
  static std::string drawing(const at::Tensor& slice) {
    std::string text;
    for (const at::Tensor& row : slice.unbind()) {
      text += text.empty() ? "" : " ";
      for (const double value : numbers(row))
        text += value == 0 ? "." : std::to_string(static_cast<int>(value));
    }
    return text;
  }
  /// Of the dataset in "data".
  Record first_case() { return open("{}", scratch / "data")->get("train", 0); }
  /// The mask of a patient's folder with the scan and this label object.
  at::Tensor mask_from(const std::string& label_object) {
    scan.write(scratch, "data/p1/CT");
    scratch.write("data/p1/labels.dcm", label_object);
    return field(first_case(), "mask");
  }
  std::string problem_list() {
    Strings all;
    for (const Problem& problem : take_problems(session)) {
      all.push_back(fmt::format("{} {}: {}", problem.is_error ? "error" : "warning",
                                fs::path(problem.place).lexically_relative(scratch.path()).string(),
                                problem.message));
    }
    return join(all, "\n");
  }
  Json scores(const std::string& truth, const std::string& predictions) {
    return Metric(session, {{"use", "label_scores"}}, Json::object())
        .score_files(scratch / truth, scratch / predictions);
  }

  clinic::Scan scan;
};

}  // namespace toolkit::test
