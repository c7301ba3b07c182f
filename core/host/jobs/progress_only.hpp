#pragma once

#include "host/base/reporter.hpp"

namespace toolkit {

/// For work that is done twice, and says what there is to say the other time.
class ProgressOnly : public Silence {
 public:
  explicit ProgressOnly(Reporter& reporter) : reporter_(reporter) {}
  void progress(const Progress& progress) override { reporter_.progress(progress); }

 private:
  Reporter& reporter_;
};

}  // namespace toolkit
